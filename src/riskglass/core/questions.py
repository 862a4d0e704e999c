"""What riskglass asks when a table could be two studies, and a guess would change the result."""

from collections.abc import Mapping
from typing import Any, Self

import tomlkit

from riskglass.core.errors import InputError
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
        """The answers, each with the option and the line of study.toml that give it."""
        return "\n".join(
            f"- {answer.label}\n    {_as_options(answer.settings)}\n"
            f"    or, in study.toml: {tomlkit.dumps(answer.settings).strip()}"
            for answer in self.answers
        )


class QuestionError(InputError):
    """Nothing can be fitted until `question` is answered."""

    def __init__(self, question: Question) -> None:
        super().__init__(f"{question.text}\n{question.choices}")
        self.question = question

    def __reduce__(self) -> tuple[type[Self], tuple[Question]]:
        return type(self), (self.question,)


def _as_options(settings: Mapping[str, Any]) -> str:
    """Settings as they are typed after a command, in any system's shell.

    >>> _as_options({"exclude": ["days", "last seen"], "sampling": "cohort"})
    '--exclude "days,last seen" --sampling cohort'
    """
    options = []
    for key, value in settings.items():
        text = ",".join(value) if isinstance(value, list) else str(value)
        plain = all(letter.isalnum() or letter in ",._-" for letter in text)
        options.append(f"--{key.replace('_', '-')} " + (text if plain else f'"{text}"'))
    return " ".join(options)
