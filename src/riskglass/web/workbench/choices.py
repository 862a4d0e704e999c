"""What the user has chosen on a table's pages: read from forms, and turned into settings."""

import tomllib
from collections.abc import Collection, Mapping
from copy import deepcopy
from hashlib import sha256
from typing import Any, Self

from pydantic import model_validator
from starlette.datastructures import FormData, UploadFile

from riskglass.clinical.definition import ChartRule
from riskglass.clinical.definitions import DEFINITIONS
from riskglass.clinical.mets import EGIR
from riskglass.core.errors import InputError, quoted
from riskglass.core.questions import Answer, Question
from riskglass.core.records import Record
from riskglass.core.wording import listed
from riskglass.spec.data import Reading
from riskglass.web.fields import ControlGroup, check_entries, put, with_form
from riskglass.web.forms import FOLLOW_UP, OUTCOME_PAGE, SAMPLING, THRESHOLD

# The settings of each page's generated forms, by the key at the top of study.toml.
_SHAPING = ("append", "index_date", "join", "reshape", "redcap", "durations")
_OF_THE_OUTCOME = ("follow_up", "follow_up_unit", "horizon", "competing", "censored", "order")
_ONLY_IN_WORDS = (
    "site", "time", "seed", "eligibility", "search", "steps", "threshold", "validation", "columns",
    "derive", *_OF_THE_OUTCOME,
)  # fmt: skip


class GivenAnswer(Record):
    """An answer to a question. One that was given for an `outcome` goes when that changes."""

    label: str
    settings: dict[str, Any]
    outcome: str = ""


class Choices(Record):
    """The user's entries as typed, so that a page can show a mistake beside its message.

    `roles` gives a role its column and its unit or coding. `use` overrules the guards, column by
    column. `settings` holds what the generated forms and the `answers` have set, in the shape of
    study.toml. `more` is study.toml text, for the settings that have no control of their own.
    A file is `unread` until its columns have been understood.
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
    settings: dict[str, Any] = {}
    more: str = ""
    answers: tuple[GivenAnswer, ...] = ()
    unread: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_version_0_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """That version kept a fixed threshold as the percentage that was typed."""
        rest = {key: value for key, value in stored.items() if key != "threshold"}
        if typed := stored.get("threshold"):
            form = FormData({"threshold.rule": "fixed", "threshold.value:fixed": typed})
            rest["settings"] = with_form({}, form, THRESHOLD)
        return rest

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @property
    def stamp(self) -> str:
        """A hash of the earlier pages' choices, to tell when a review page is out of date."""
        typed = {"title", "population", "effort", "learners"}
        return sha256(self.model_dump_json(exclude=typed).encode()).hexdigest()

    def filled(self, form: FormData, *groups: ControlGroup) -> Self:
        """After these generated forms. An answer that they have changed is no longer listed."""
        settings = with_form(self.settings, form, *groups)
        standing = _leaves(settings)
        kept = [it for it in self.answers if all(each in standing for each in _leaves(it.settings))]
        return self.but(settings=settings, answers=tuple(kept))

    def answered(self, answer: Answer, typed: str = "") -> Self:
        """An answer fills in the forms. Columns that it leaves out are unticked.

        `typed` is the percentage, or the horizons, that an answer asks for.
        """
        label, given = answer.label, dict(answer.changes or answer.settings)
        if answer.typed == "horizon":
            given["follow_up"] = [given["follow_up"]]
            given = _typed_in(given, {"horizon": typed}, FOLLOW_UP)
            times = listed([f"{each:g}" for each in given["horizon"]])
            label = f"Predict the risk by {times}, in the unit of '{given['follow_up'][0]}'."
            label += " Use the survey’s design." if "weight" in given else ""
        elif answer.typed:
            entered = {"sampling": "case-control", "prevalence:case-control": typed or "?"}
            given = _typed_in(given, entered, SAMPLING)
            label = f"The population’s prevalence is {100 * given['prevalence']:g}%."
        use = self.use | dict.fromkeys(given.pop("exclude", ()), False)
        identifier, settings = given.pop("id", self.id), deepcopy(self.settings)
        for path, value in _leaves(given):
            put(settings, path, value := [value] if path[-1] == "take" else value)
            put(given, path, value)
        kept = [GivenAnswer(label=label, settings=given, outcome=self.outcome)] if given else []
        return self.but(use=use, id=identifier, settings=settings, answers=(*self.answers, *kept))

    def withdrawn(self, *, only_for_an_outcome: bool = False) -> Self:
        """Without the answers, and what they set."""
        kept = tuple(each for each in self.answers if only_for_an_outcome and not each.outcome)
        settings = deepcopy(self.settings)
        for answer in (each for each in self.answers if each not in kept):
            for path, _ in _leaves(answer.settings):
                put(settings, path, None)
        return self.but(settings=settings, answers=kept)

    def _set(self, keys: Collection[str]) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if key in keys}

    def for_reading(self) -> dict[str, Any]:
        """The settings that make the table of patients from the files."""
        shaping = self._set(_SHAPING)
        by_id = {"id": self.id} if shaping and self.id else {}
        ordinary = self._set(["ordinary"])
        return {"reading": self.reading, "columns": self.columns, **shaping, **by_id, **ordinary}

    def for_outcome(self) -> dict[str, Any]:
        mapped = {
            role: f"{column or role}:{detail}" if detail and column != "none" else column
            for role, (column, detail) in self.roles.items()
        }
        given = {"outcome": self.outcome, "event": self.event, "id": self.id}
        return {
            **self.for_reading(),
            **self._set(_OF_THE_OUTCOME),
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
        return _joined(self.settings | settings, _written_out(self.more))

    def among(self, names: Collection[str]) -> Self:
        """The choices that still make sense once the file is read as having these columns."""
        known = {*names, *DEFINITIONS}
        choices = self if self.outcome in known else self.withdrawn(only_for_an_outcome=True)
        return choices.but(
            columns={name: said for name, said in self.columns.items() if name in names},
            use={name: used for name, used in self.use.items() if name in known},
            outcome=self.outcome if self.outcome in known else "",
            event=self.event if self.outcome in known else "",
            id=self.id if self.id in names else "",
        )


def _leaves(settings: Mapping[str, Any], *above: str) -> list[tuple[tuple[str, ...], Any]]:
    """Each setting's path and value."""
    found = []
    for key, value in settings.items():
        found += (
            _leaves(value, *above, key) if isinstance(value, dict) else [((*above, key), value)]
        )
    return found


def _typed_in(
    settings: dict[str, Any], typed: dict[str, str], group: ControlGroup
) -> dict[str, Any]:
    settings = with_form(settings, FormData(typed), group)
    check_entries(settings, [group])
    return settings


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


def text_in(form: FormData, key: str) -> str:
    value = form.get(key, "")
    return value.strip() if isinstance(value, str) else ""


def texts_in(form: FormData, key: str) -> tuple[str, ...]:
    return tuple(value for value in form.getlist(key) if isinstance(value, str))


def reading_in(form: FormData) -> dict[str, str]:
    given = {key: text_in(form, f"reading.{key}") for key in Reading.model_fields}
    return {key: " " if value == "space" and key == "separator" else value
            for key, value in given.items() if value}  # fmt: skip


def with_outcome(choices: Choices, form: FormData) -> Choices:
    """Apply the outcome page. A new outcome resets the predictors, as one may now leak it."""
    outcome = text_in(form, "outcome")
    add = tuple(name for name in texts_in(form, "add") if name != outcome)
    roles = {
        role: (text_in(form, f"source.{role}"), text_in(form, f"detail.{role}"))
        for role in roles_of((outcome, *add))
    }
    deriving = {key: text_in(form, key) for key in settings_of((outcome, *add))}
    same = outcome == choices.outcome
    choices = choices.filled(form, *OUTCOME_PAGE)
    if not same:
        choices = choices.withdrawn(only_for_an_outcome=True)
        levels = ("competing", "censored", "order")
        choices = choices.but(
            settings={k: v for k, v in choices.settings.items() if k not in levels}
        )
    return choices.but(
        outcome=outcome,
        event=text_in(form, "event") if same else "",
        id=text_in(form, "id"),
        add=add,
        roles={role: source for role, source in roles.items() if any(source)},
        deriving={key: value for key, value in deriving.items() if value},
        use={name: used for name, used in choices.use.items()
             if (same or not used) and (name in add or name not in choices.add)},
    )  # fmt: skip


def roles_of(names: Collection[str]) -> list[str]:
    """The measurements that these definitions can use."""
    roles = [role for name in names if name in DEFINITIONS for role in DEFINITIONS[name].roles]
    return list(dict.fromkeys(roles))


def settings_of(names: Collection[str]) -> list[str]:
    """The settings under [derive] that these definitions take."""
    chosen = [DEFINITIONS[name] for name in names if name in DEFINITIONS]
    takes = {
        "tooth_numbering": any(isinstance(each.formula, ChartRule) for each in chosen),
        "insulin_cutoff": any(each is EGIR for each in chosen),
    }
    return [key for key, taken in takes.items() if taken]


def with_answer(choices: Choices, form: FormData, question: Question | None) -> Choices:
    """Apply the button that answered the page's question, or that withdrew the answers."""
    then = text_in(form, "then")
    for place, answer in enumerate(question.answers if question else ()):
        if then == f"answer.{place}":
            return choices.answered(answer, text_in(form, "typed"))
    return choices.withdrawn() if then == "ask" else choices


def with_study(choices: Choices, form: FormData) -> Choices:
    """Apply the review page, except for its predictors."""
    words = {key: text_in(form, key) for key in ("title", "population")}
    effort = text_in(form, "effort") or choices.effort
    return choices.but(effort=effort, learners=texts_in(form, "learner"), **words)


def with_ticks(choices: Choices, form: FormData) -> Choices:
    """Apply the ticked predictors. Only a box that the user changed overrides a guard."""
    before, after = set(texts_in(form, "was_used")), set(texts_in(form, "used"))
    use = dict(choices.use)
    for name in sorted(before ^ after):
        if use.get(name) == (name in before):
            del use[name]
        else:
            use[name] = name in after
    return choices.but(use=use)


def file_in(form: FormData) -> UploadFile:
    file = form.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise InputError("No file was chosen. Go back and choose one.")
    return file
