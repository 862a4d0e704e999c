"""What the user has chosen on a table's pages, and the study settings that it comes to."""

import math
import tomllib
from collections.abc import Collection, Mapping
from hashlib import sha256
from typing import Any, Self

from riskglass.clinical.definitions import DEFINITIONS
from riskglass.core.errors import InputError, quoted
from riskglass.core.questions import Answer
from riskglass.core.records import Record

_ONLY_IN_WORDS = (
    "order", "site", "time", "seed", "eligibility", "search", "steps", "threshold", "validation",
    "columns", "derive",
)  # fmt: skip


class Choices(Record):
    """The user's entries as typed, so that a page can show a mistake beside its message.

    `roles` gives a role its column and its unit or coding. `use` overrules the guards, column by
    column. `more` is study.toml text, for the settings that have no control of their own.
    `answers` are those given to questions about the study's design.
    """

    reading: dict[str, str] = {}
    columns: dict[str, dict[str, Any]] = {}
    outcome: str = ""
    event: str = ""
    id: str = ""
    add: tuple[str, ...] = ()
    roles: dict[str, tuple[str, str]] = {}
    deriving: dict[str, str] = {}
    use: dict[str, bool] = {}
    title: str = ""
    population: str = ""
    effort: str = "standard"
    learners: tuple[str, ...] = ()
    threshold: str = ""
    more: str = ""
    answers: tuple[Answer, ...] = ()

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @property
    def stamp(self) -> str:
        """A hash of the earlier pages' choices, to tell when a review page is out of date."""
        typed = {"title", "population", "effort", "learners", "threshold", "more"}
        return sha256(self.model_dump_json(exclude=typed).encode()).hexdigest()

    def answered(self, answer: Answer) -> Self:
        """Columns that an answer leaves out are unticked, where they can be ticked again."""
        use = self.use | dict.fromkeys(answer.settings.get("exclude", ()), False)
        rest = {key: value for key, value in answer.settings.items() if key != "exclude"}
        kept = [Answer(label=answer.label, settings=rest)] if rest else []
        return self.but(use=use, answers=(*self.answers, *kept))

    def for_reading(self) -> dict[str, Any]:
        return {"reading": self.reading, "columns": self.columns}

    def for_outcome(self) -> dict[str, Any]:
        mapped = {
            role: f"{column or role}:{detail}" if detail and column != "none" else column
            for role, (column, detail) in self.roles.items()
        }
        given = {"outcome": self.outcome, "event": self.event, "id": self.id}
        return {
            **self.for_reading(),
            **{key: value for key, value in given.items() if value},
            "derive": {"add": list(self.add), "map": mapped, **self.deriving},
        }

    def for_study(self) -> dict[str, Any]:
        """Everything but the choice of predictors."""
        settings = self.for_outcome() | {
            "title": self.title or None,
            "population": self.population or None,
            "search": {"effort": self.effort, "learners": list(self.learners) or None},
        }
        if self.threshold:
            settings["threshold"] = {"rule": "fixed", "value": _share(self.threshold)}
        for answer in self.answers:
            settings |= answer.settings
        return _joined(settings, _written_out(self.more))

    def among(self, names: Collection[str]) -> Self:
        """The choices that still make sense once the file is read as having these columns."""
        known = {*names, *DEFINITIONS}
        return self.but(
            columns={name: said for name, said in self.columns.items() if name in names},
            use={name: used for name, used in self.use.items() if name in known},
            outcome=self.outcome if self.outcome in known else "",
            event=self.event if self.outcome in known else "",
            id=self.id if self.id in names else "",
            answers=self.answers if self.outcome in known else (),
        )


def number_or_text(text: str) -> float | str:
    try:
        number = float(text.replace("−", "-"))
    except ValueError:
        return text
    return text if not math.isfinite(number) else int(number) if number % 1 == 0 else number


def _share(typed: str) -> float:
    percent = number_or_text(typed.removesuffix("%").replace(",", "."))
    if isinstance(percent, str) or not 0 < percent < 100:
        raise InputError(
            f"The decision threshold is '{typed}'. Give a percentage between 0 and 100, such as 20."
        )
    return percent / 100


def _written_out(text: str) -> dict[str, Any]:
    try:
        settings = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"The other settings are not valid TOML: {error}.") from None
    if others := [key for key in settings if key not in _ONLY_IN_WORDS]:
        raise InputError(
            f"{quoted(others)} cannot be given among the other settings, which take "
            f"{quoted(_ONLY_IN_WORDS, most=20)}."
        )
    return settings


def _joined(page: Mapping[str, Any], more: Mapping[str, Any], within: str = "") -> dict[str, Any]:
    joined = {key: value for key, value in page.items() if value is not None}
    for key, value in more.items():
        if isinstance(value, dict) and isinstance(joined.get(key), dict):
            joined[key] = _joined(joined[key], value, f"{within}{key}.")
        elif joined.get(key) and joined[key] != value:
            raise InputError(
                f"{within}{key} is set both by a control and among the other settings. Remove it "
                "from the other settings."
            )
        else:
            joined[key] = value
    return joined
