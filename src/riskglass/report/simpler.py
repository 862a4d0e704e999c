"""What the equation and the points score give up against the full model, and which to publish."""

from collections.abc import Iterator

from riskglass.core.wording import counted, listed, number, with_interval
from riskglass.evaluation.findings import ratios_are_off
from riskglass.evaluation.results import ModelDevelopment, Results
from riskglass.evaluation.simpler import SimplerResult
from riskglass.model.saved import beats_chance
from riskglass.report.cells import interval, measured
from riskglass.report.document import (
    Block,
    Cell,
    Heading,
    Paragraph,
    ReportTable,
    Row,
    VerdictPoint,
)

TITLES = {"equation": "equation", "points": "points score"}
_UNITS = {"equation": "predictor", "points": "item"}
# A loss in AUROC or log loss below this changes few decisions.
_MATTERS, _LARGE = 0.01, 0.02


def _worse(found: SimplerResult, *, ranking_only: bool) -> bool:
    """By a loss that matters and is clear, or by a large one even if it is not."""
    auroc, loss = (found.against_full.differences[name] for name in ("auroc", "log_loss"))
    ranks_worse = auroc.estimate <= (-_MATTERS if auroc.high < 0 else -_LARGE)
    return ranks_worse or (not ranking_only and loss.low > 0 and loss.estimate >= _MATTERS)


def _serves(found: SimplerResult, results: Results) -> bool:
    """Whether it can stand in for the full model."""
    off = ratios_are_off(found.validated) and not ratios_are_off(results.performance.measures)
    worse = _worse(found, ranking_only=results.ranking_only)
    return beats_chance(found.validated) and not worse and (results.ranking_only or not off)


def to_publish(results: Results) -> str:
    """One of "full", "equation" and, where there is no equation, "points"."""
    development = results.development
    if development is None or development.plan.terms or not development.simpler:
        return "full"
    name, found = next(iter(development.simpler.items()))
    return name if _serves(found, results) else "full"


def _gives_up(name: str, found: SimplerResult, full: str) -> str:
    size = counted(len(found.predictors), _UNITS[name])
    own, gap = found.validated["auroc"].estimate, found.against_full.differences["auroc"]
    return (
        f"The {TITLES[name]} ({size}) has an AUROC of {number(own, 3)}, against "
        f"{number(own - gap.estimate, 3)} for the {full}: a difference of {with_interval(gap, 3)}."
    )


def _advice(results: Results, development: ModelDevelopment) -> Iterator[str]:
    simpler, best = development.simpler, to_publish(results)
    if development.plan.terms:
        yield "Publish the regression, as planned."
    elif best == "full":
        name, found = next(iter(simpler.items()))
        worse = _worse(found, ranking_only=results.ranking_only)
        why = "was less accurate" if worse else "was not shown to give reliable risks"
        yield f"Publish the full model, with its calculator: the {TITLES[name]} {why}."
    else:
        yield (
            f"Publish the {TITLES[best]}: others can use it from the paper, and no loss that "
            "matters was shown."
        )
        if simpler[best].against_full.differences["auroc"].low < -_LARGE:
            yield "The interval does not rule one out."
    if best != "points" and "points" in simpler:
        yield (
            "Where there is no computer, the points score did nearly as well."
            if _serves(simpler["points"], results)
            else "The points score did less well: use it only where there is no computer."
        )


def _answer(results: Results, development: ModelDevelopment) -> str:
    full = "regression" if development.plan.terms else "full model"
    losses = (_gives_up(name, found, full) for name, found in development.simpler.items())
    return " ".join((*losses, *_advice(results, development)))


def simpler_answers(results: Results) -> Iterator[VerdictPoint]:
    development = results.development
    if development and development.simpler and results.informative:
        yield VerdictPoint(question="Which model to publish?", text=_answer(results, development))


def _row(name: str, found: SimplerResult, results: Results) -> Row:
    gaps = found.against_full.differences
    cells: list[Cell] = [
        f"{TITLES[name].capitalize()}, {counted(len(found.predictors), _UNITS[name])}",
        measured("auroc", found.validated["auroc"], fine=True),
        interval(gaps["auroc"], 3),
    ]
    if not results.ranking_only:
        cells += [interval(gaps["log_loss"], 3), interval(found.validated["calibration_slope"])]
    return Row(cells, "strong" if to_publish(results) == name else "plain")


def simpler_blocks(results: Results, development: ModelDevelopment) -> Iterator[Block]:
    asked = development.plan.simpler
    if not development.simpler:
        if (asked.equation or asked.points) and not results.kind.has_event:
            yield Paragraph(
                "No short equation or points score was made: they are for a yes/no outcome or a "
                "time to an event. To get them, name one level as the event."
            )
        return
    yield Heading("Models that fit on a page")
    if results.informative:
        yield Paragraph(_answer(results, development))
    header = ["Model", "AUROC (95% CI)", "Difference in AUROC (95% CI)"]
    if not results.ranking_only:
        header += ["Difference in log loss (95% CI)", "Calibration slope (95% CI)"]
    patients = "out-of-bag" if results.bootstrapped else "held-out"
    note = (
        f"Each was built afresh in every training part, and is judged on the same {patients} "
        "patients as the final model. A difference is this model minus the final one."
    )
    rows = [_row(name, found, results) for name, found in development.simpler.items()]
    yield ReportTable("simpler", "Simpler models against the final model", header, rows, [note])


def _regression(results: Results) -> str:
    if (follow_up := results.outcome.follow_up) is None:
        return "logistic regression"
    return "Fine and Gray regression" if follow_up.competing else "Cox regression"


def fixed_methods(results: Results, development: ModelDevelopment) -> Iterator[str]:
    """For a paper's Methods, in place of the search."""
    plan = development.plan
    yield (
        f"The model was a {_regression(results)} whose terms were fixed in advance: {plan.terms}. "
        "It was fitted by maximum likelihood, with no selection, shrinkage or recalibration."
    )
    if "spline(" in (plan.terms or "") or "rcs(" in (plan.terms or ""):
        yield (
            "Splines were restricted cubic. Knots that were not given were put at round numbers "
            "near Harrell’s centiles of the training values."
        )
    if not any(each.columns[0].missing.high for each in results.characteristics.variables):
        yield "No predictor value was missing."
        return
    where = "It was fitted to complete cases; in validation, a"
    yield (
        f"{where if plan.steps.imputation == 'complete' else 'A'} missing value was replaced by a "
        "round number near the training median, or by the commonest level."
    )


def simpler_methods(results: Results, development: ModelDevelopment) -> Iterator[str]:
    asked, made = development.plan.simpler, development.simpler
    if "equation" in made:
        yield (
            f"We also derived a {_regression(results)} equation of at most {asked.max_predictors} "
            f"predictors and {asked.max_terms} terms. Linear or logarithmic terms, restricted "
            "cubic splines with round knots, and up to two interactions with a yes/no predictor "
            "were chosen stepwise by a penalised likelihood. Numbers were first held within round "
            "limits near their 1st and 99th centiles. Its variances were multiplied by the ratio "
            "of the degrees of freedom of the search to those of the terms."
        )
    if "points" in made:
        yield (
            f"For a points score of at most {asked.max_items} items, round cut-offs and levels "
            f"were chosen stepwise in a {_regression(results)}, the coefficients were rounded to "
            "whole points, and the risk was fitted to the total."
        )
    if made:
        names = listed([f"the {TITLES[name]}" for name in made])
        yield (
            f"In {names}, a missing value counted as a usual one, or had a term of its own, and "
            "coefficients were shrunk by a heuristic factor that allowed for the selection. For "
            "validation, all of these steps used training patients only."
        )


def simpler_text(results: Results) -> Iterator[str]:
    """For a paper's Results."""
    for name, found in results.development.simpler.items() if results.development else ():
        auroc, gap = found.validated["auroc"], found.against_full.differences["auroc"]
        yield (
            f"The {TITLES[name]} used {listed(results.titles(found.predictors))}. Its AUROC was "
            f"{with_interval(auroc)}, a difference of {with_interval(gap, 3)} from the final model."
        )
