"""What riskglass asks when a table could be two studies, and a guess would change the result."""

from typing import Any, Self

from riskglass.core.errors import InputError
from riskglass.core.messages import joined, setting
from riskglass.core.records import Record


class Answer(Record):
    """`settings` has study.toml's keys. A list in it is whole: it replaces the study's own."""

    label: str
    settings: dict[str, Any]


class Question(Record):
    """One question, with every column that it concerns.

    `code` is permanent and has an entry in docs/findings.md. `parts` says what each column seems
    to be, such as "follow-up" or "weight".
    """

    code: str
    columns: tuple[str, ...]
    parts: dict[str, str] = {}
    text: str
    answers: tuple[Answer, ...]

    @property
    def choices(self) -> str:
        """The answers, each with the settings that give it."""
        lines = []
        for answer in self.answers:
            named = joined(setting(key, value) for key, value in answer.settings.items())
            lines += [f"- {answer.label}", "    " + named]
        return joined(lines, "\n")


class QuestionError(InputError):
    """Nothing can be fitted until `question` is answered."""

    def __init__(self, question: Question) -> None:
        super().__init__(joined([question.text, question.choices], "\n"))
        self.question = question

    def __reduce__(self) -> tuple[type[Self], tuple[Question]]:
        return type(self), (self.question,)
