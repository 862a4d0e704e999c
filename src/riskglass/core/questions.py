"""What riskglass asks when a table could be two studies, and a guess would change the result."""

from collections.abc import Iterator
from typing import Any, Self

from riskglass.core.errors import InputError
from riskglass.core.messages import joined, setting
from riskglass.core.records import Record


class Answer(Record):
    """`settings` has study.toml's keys. A list or section in it replaces the study's own.

    `changes` is the part of them that is new, where a section repeats what the study has.
    `typed` names a setting whose value only the user knows; `settings` may hold a suggestion.
    """

    label: str
    settings: dict[str, Any]
    changes: dict[str, Any] | None = None
    typed: str | None = None

    @property
    def named(self) -> list[str]:
        """Each setting to add, for a message."""
        typed = [setting(self.typed)] if self.typed and self.typed not in self.settings else []
        return [*_named(self.changes or self.settings), *typed]


def _named(settings: dict[str, Any], section: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, dict) and any(isinstance(each, dict) for each in value.values()):
            yield from _named(value, f"{section}{key}.")
        else:
            yield setting(section + key, value)


class Question(Record):
    """One question, with every column that it concerns.

    `code` is permanent and is listed in the manual. `parts` says what each column seems
    to be, such as "follow-up" or "weight". `examples` quotes patients' IDs, so no file may hold it.
    """

    code: str
    columns: tuple[str, ...]
    parts: dict[str, str] = {}
    text: str
    examples: str = ""
    answers: tuple[Answer, ...]

    @property
    def choices(self) -> list[str]:
        """A line for each answer, then one with the settings that give it."""
        lines = []
        for answer in self.answers:
            lines += [f"- {answer.label}", *("    " + named for named in answer.named)]
        return lines


class QuestionError(InputError):
    """Nothing can be fitted until `question` is answered."""

    def __init__(self, question: Question) -> None:
        super().__init__(joined([question.text, question.examples, *question.choices], "\n"))
        self.question = question

    def __reduce__(self) -> tuple[type[Self], tuple[Question]]:
        return type(self), (self.question,)
