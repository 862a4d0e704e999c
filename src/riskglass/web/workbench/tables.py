"""From an upload to a fit, in three pages: the columns, the outcome and the review."""

import tomllib
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from starlette.responses import Response

from riskglass.clinical.answers import QUESTIONS
from riskglass.clinical.definitions import DEFINITIONS
from riskglass.clinical.measurements import MEASUREMENTS, units_of
from riskglass.learners.catalogue import LEARNERS
from riskglass.read.levels import yes_or_no
from riskglass.study.demo import DEMO_STUDY
from riskglass.web.pages import redirect
from riskglass.web.workbench.bench import Bench, TheForm, TheTable, show
from riskglass.web.workbench.choices import (
    Choices,
    file_in,
    roles_of,
    settings_of,
    text_in,
    texts_in,
    with_codes_settled,
    with_columns,
    with_outcome,
    with_study,
    with_ticks,
)
from riskglass.web.workbench.preview import (
    cells_of,
    column_names,
    forget,
    levels_of_outcome,
    preview_study,
    preview_table,
    preview_ticked,
)

router = APIRouter(prefix="/tables")
COLUMNS_A_PAGE = 200


@router.post("")
def upload(bench: Bench, form: TheForm) -> Response:
    file = file_in(form)
    table = bench.store.add_table(file.filename or "", file.file, {})
    return redirect(f"/tables/{table.number}/columns")


@router.post("/demo")
def demo(bench: Bench) -> Response:
    study = tomllib.loads(DEMO_STUDY.read_text(encoding="utf-8"))
    data = DEMO_STUDY.with_name(study.pop("data"))
    choices = {key: value for key, value in study.items() if key in Choices.model_fields}
    with data.open("rb") as content:
        table = bench.store.add_table(data.name, content, choices | {"effort": "quick"})
    return redirect(f"/tables/{table.number}/columns")


@router.get("/{number}/columns")
def columns(
    bench: Bench, table: TheTable, start: Annotated[int, Query(ge=0)] = 0, reset: bool = False
) -> Response:
    file, choices = bench.store.file_of(table), Choices(**table.choices)
    read = preview_table(file, choices.for_reading())
    _, unclear = with_codes_settled(choices, partial(cells_of, file, choices))
    names = list(read.columns) or column_names(file, choices) or []
    return show(
        "columns",
        table=table,
        choices=choices,
        look=read,
        summaries=read.columns,
        names=names[start : start + COLUMNS_A_PAGE],
        start=start,
        pages=range(0, len(names), COLUMNS_A_PAGE),
        reset=reset,
        unclear=unclear,
    )


@router.post("/{number}/columns")
def save_columns(bench: Bench, table: TheTable, form: TheForm) -> Response:
    file, before = bench.store.file_of(table), Choices(**table.choices)
    typed = with_columns(before, form)
    typed, unclear = with_codes_settled(typed, partial(cells_of, file, typed))
    choices = typed
    if choices.reading != before.reading and (names := column_names(file, choices)):
        choices = choices.among(names)
    bench.store.choose(table, choices.model_dump())
    here, then = f"/tables/{table.number}/columns", text_in(form, "then")
    if choices != typed:
        return redirect(f"{here}?reset=1")
    if then == "next" and not unclear and not preview_table(file, choices.for_reading()).error:
        return redirect(f"/tables/{table.number}/outcome")
    return redirect(f"{here}?start={then}" if then.isascii() and then.isdecimal() else here)


@router.get("/{number}/outcome")
def outcome(bench: Bench, table: TheTable) -> Response:
    file, choices = bench.store.file_of(table), Choices(**table.choices)
    read = preview_table(file, choices.for_reading())
    if read.error:
        return redirect(f"/tables/{table.number}/columns")
    taken = {name.casefold() for name in read.columns}
    definitions = {name: each for name, each in DEFINITIONS.items() if name not in taken}
    derived = [name for name in (choices.outcome, *choices.add) if name in definitions]
    levels = levels_of_outcome(file, choices, read)
    plain = {yes_or_no(level): level for level in levels} if len(levels) == 2 else {}
    return show(
        "outcome",
        table=table,
        choices=choices,
        columns=read.columns,
        look=preview_table(file, choices.for_outcome()),
        levels=levels,
        event=choices.event or (plain[True] if plain.keys() == {True, False} else ""),
        definitions=definitions,
        derived=derived,
        deriving=settings_of(derived),
        roles={role: _about(role) for role in roles_of(derived)},
    )


def _about(role: str) -> tuple[str, tuple[str, ...] | str]:
    """A role's title, with its units or an example of its coding."""
    if role in QUESTIONS:
        no, yes = QUESTIONS[role].answers
        return QUESTIONS[role].title, f"1={yes},2={no}"
    return MEASUREMENTS[role].title, units_of(role)


@router.post("/{number}/outcome")
def save_outcome(bench: Bench, table: TheTable, form: TheForm) -> Response:
    before = Choices(**table.choices)
    choices = with_outcome(before, form)
    bench.store.choose(table, choices.model_dump())
    settled = text_in(form, "then") == "next" and choices.outcome
    if settled and not preview_table(bench.store.file_of(table), choices.for_outcome()).error:
        return redirect(f"/tables/{table.number}/review")
    return redirect(f"/tables/{table.number}/outcome")


@router.get("/{number}/review")
def review(
    bench: Bench, table: TheTable, changed: Literal["", "elsewhere", "predictors"] = ""
) -> Response:
    choices = Choices(**table.choices)
    study = preview_study(bench.store.file_of(table), choices) if choices.outcome else None
    if study is None or study.found is None:
        return redirect(f"/tables/{table.number}/outcome")
    timed = bool(study.settings.get("follow_up"))
    learners = {
        name: each.title
        for name, each in LEARNERS.items()
        if not (each.optional or each.ordinal) and (timed or not each.hazards)
    }
    return show(
        "review", table=table, choices=choices, look=study, learners=learners, changed=changed
    )


@router.post("/{number}/review")
def save_review(bench: Bench, table: TheTable, form: TheForm) -> Response:
    """A model is built only of the outcome and the predictors that the page showed."""
    file, before = bench.store.file_of(table), Choices(**table.choices)
    here, then = f"/tables/{table.number}/review", text_in(form, "then")
    choices = with_study(before, form)
    if not before.outcome or text_in(form, "stamp") not in ("", before.stamp):
        bench.store.choose(table, choices.model_dump())
        return redirect(f"{here}?changed=elsewhere")
    shown = preview_study(file, before)
    ticked = shown.ticked(before) - {*texts_in(form, "was_used")} | {*texts_in(form, "used")}
    choices = with_ticks(choices, form)
    for place, answer in enumerate(shown.question.answers if shown.question else ()):
        if then == f"answer.{place}":
            choices = choices.answered(answer, text_in(form, "typed").strip())
    if then == "ask":
        choices = choices.but(answers=())
    if choices.answers == before.answers:
        choices, study = preview_ticked(file, choices, ticked)
        if then == "next" and not (study.error or study.question):
            if {*study.predictors} == ticked:
                here = f"/runs/{bench.store.add_fit(table, study.settings).number}"
                bench.runner.wake()
            else:
                here += "?changed=predictors"
    bench.store.choose(table, choices.model_dump())
    return redirect(here)


@router.get("/{number}/delete")
def ask_to_delete(bench: Bench, table: TheTable) -> Response:
    runs = [entry for entry in bench.store.runs() if entry.source == table.number]
    return show("delete", what=table.name, others=runs, back="/")


@router.post("/{number}/delete")
def delete(bench: Bench, table: TheTable) -> Response:
    bench.runner.delete(table)
    forget()
    return redirect("/")
