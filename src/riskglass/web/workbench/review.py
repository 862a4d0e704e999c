"""The last two pages before a fit: the study's design, and the review."""

from typing import Literal

from fastapi import APIRouter
from starlette.responses import Response

from riskglass.core.schema import Outcome
from riskglass.learners.catalogue import LEARNERS
from riskglass.outcomes.kinds import kind_of
from riskglass.web.fields import Lists, Tree, forms_of
from riskglass.web.forms import DESIGN_PAGE
from riskglass.web.pages import redirect
from riskglass.web.workbench.bench import Bench, TheForm, TheTable, onward, show
from riskglass.web.workbench.choices import (
    Choices,
    text_in,
    texts_in,
    with_answer,
    with_study,
    with_ticks,
)
from riskglass.web.workbench.preview import offered, preview_study, preview_table, preview_ticked
from riskglass.web.workbench.statement import statement

router = APIRouter(prefix="/tables")


@router.get("/{number}/design")
def design(bench: Bench, table: TheTable) -> Response:
    file, choices = bench.store.file_of(table), Choices(**table.choices)
    whole = preview_table(file, choices.for_outcome())
    if not (choices.outcome and whole.found):
        return redirect(f"/tables/{table.number}/outcome")
    others = [each for each in whole.columns.values() if each.name != choices.outcome]
    shared = {
        "columns": offered(others),
        "numbers": offered(others, "numeric"),
        "times": offered(others, "numeric", "date"),
        "categories": offered((each for each in others if each.levels), "categorical"),
        "predictors": offered(each for each in others if each.use == "predictor"),
    }
    if whole.found.target is None or kind_of(whole.found.target).has_event:
        shared["event"] = ()

    def lists(row: Tree) -> Lists:
        column = whole.columns.get(row.get("column", ""))
        if column is None:
            return shared
        if column.kind in ("numeric", "date"):
            return shared | {"chosen": (), "bounds": ()}
        return shared | {"chosen": (), "values": [(level, level) for level in column.levels]}

    return show(
        "design",
        table=table,
        choices=choices,
        look=preview_study(file, choices),
        forms=forms_of(DESIGN_PAGE, choices.settings, lists),
    )


@router.post("/{number}/design")
def save_design(bench: Bench, table: TheTable, form: TheForm) -> Response:
    choices = Choices(**table.choices).filled(form, *DESIGN_PAGE).but(more=text_in(form, "more"))
    bench.store.choose(table, choices.model_dump())
    ready = not preview_study(bench.store.file_of(table), choices).error
    return onward(table, form, "design", ready=ready)


@router.get("/{number}/review")
def review(
    bench: Bench, table: TheTable, changed: Literal["", "elsewhere", "predictors"] = ""
) -> Response:
    choices = Choices(**table.choices)
    study = preview_study(bench.store.file_of(table), choices) if choices.outcome else None
    if study is None or study.found is None:
        return redirect(f"/tables/{table.number}/outcome")
    return show(
        "review",
        table=table,
        choices=choices,
        look=study,
        statement=() if study.error or study.question else statement(study.found),
        learners=_learners(study.found.target, choices),
        changed=changed,
    )


def _learners(outcome: Outcome | None, choices: Choices) -> dict[str, str]:
    """Those that suit the outcome, and any that is ticked already."""
    timed, ordered = bool(outcome and outcome.follow_up), bool(outcome and outcome.ordered)
    one_event = outcome is None or kind_of(outcome).has_event
    return {
        name: each.title
        for name, each in LEARNERS.items()
        if name in choices.learners
        or (
            not each.optional
            and (timed or not each.hazards)
            and (ordered or not each.ordinal)
            and (one_event or each.multiclass)
        )
    }


@router.post("/{number}/review")
def save_review(bench: Bench, table: TheTable, form: TheForm) -> Response:
    """A model is built only of the outcome and the predictors that the page showed."""
    file, before = bench.store.file_of(table), Choices(**table.choices)
    here, choices = f"/tables/{table.number}/review", with_study(before, form)
    if not before.outcome or text_in(form, "stamp") not in ("", before.stamp):
        bench.store.choose(table, choices.model_dump())
        return redirect(f"{here}?changed=elsewhere")
    shown = preview_study(file, before)
    ticked = shown.ticked(before) - {*texts_in(form, "was_used")} | {*texts_in(form, "used")}
    choices = with_answer(with_ticks(choices, form), form, shown.question)
    answer = onward(table, form, "review", ready=False)
    if choices.answers == before.answers:
        choices, study = preview_ticked(file, choices, ticked)
        if text_in(form, "then") == "next" and not (study.error or study.question):
            if {*study.predictors} == ticked:
                answer = redirect(f"/runs/{bench.store.add_fit(table, study.settings).number}")
                bench.runner.wake()
            else:
                answer = redirect(f"{here}?changed=predictors")
    bench.store.choose(table, choices.model_dump())
    return answer
