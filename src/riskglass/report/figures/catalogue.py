"""Which explanation figures are drawn: for a report, for notebooks and for `riskglass explain`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from riskglass.core.errors import InputError
from riskglass.core.schema import Schema
from riskglass.core.wording import listed
from riskglass.explain.correlated import CorrelatedValues
from riskglass.explain.dependence import Dependence, Surface
from riskglass.explain.explanation import Explanation
from riskglass.explain.grid import grid_of, output_of
from riskglass.explain.importance import Permutation
from riskglass.explain.interpretation import Interpretation
from riskglass.explain.lime import Lime
from riskglass.explain.words import telling_rows
from riskglass.report.figures import contributions, dependence, overview, rankings
from riskglass.report.figures.display import Display
from riskglass.report.figures.labels import ranked
from riskglass.report.figures.lime import lime_bars, lime_heat_map
from riskglass.report.figures.patient import Subject, force, waterfall
from riskglass.report.figures.rankings import permutation_plot

# Fewer rows than this make no picture of a group.
FEWEST_FOR_A_GROUP = 20
MOST_CURVES = 6

Result = Explanation | Lime | Dependence | Surface | Permutation | Interpretation


def displays(
    result: Result, *, rows: Sequence[int] | None = None, level: str | None = None
) -> dict[str, Display]:
    """Draw a result.

    Parameters
    ----------
    result : object
        From `explain`, `lime`, `dependence`, `permutation_importance` or `interpret`.
    rows : list of int
        Patients to draw singly, counted from 0. By default, those of lowest, middle and
        highest risk.

    Returns
    -------
    dict of Display
        By name. Each shows itself in a notebook; `.render("png")` gives its bytes.

    Examples
    --------
    >>> figures = riskglass.displays(model.explain(patient))
    """
    if isinstance(result, Explanation | Lime):
        shown = _of_patients(result, rows, level)
    elif rows is not None:
        raise InputError("rows= is for the results of explain and lime, which are by patient.")
    elif isinstance(result, Dependence | Surface):
        outcome = Schema(predictors=(), outcome=result.outcome)
        shown = _of_curves(result, None if level is None else output_of(outcome, level))
    elif not isinstance(result, Permutation | Interpretation):
        raise InputError(
            f"A {type(result).__name__} has no figures. Give the result of explain, lime, "
            "dependence, permutation_importance or interpret."
        )
    elif level is not None:
        raise InputError("level= does not apply here: these figures cover every level.")
    elif isinstance(result, Permutation):
        shown = [permutation_plot(result)]
    else:
        shown = report_displays(result)
    return {display.name: display for display in shown}


def group_displays(explanation: Explanation, output: int | None) -> Iterator[Display]:
    if len(explanation.patients) < FEWEST_FOR_A_GROUP:
        return
    yield contributions.importance_bars(explanation)
    yield contributions.beeswarm(explanation)
    yield contributions.layered_violin(explanation)
    yield contributions.heatmap(explanation, output=output)
    variables = explanation.schema.predictors
    grids = {
        place: grid_of(variables[place], explanation.patients[:, place], explanation.owners)
        for place in ranked(explanation, MOST_CURVES)
        if not explanation.group_at(place)
    }
    if grids := {place: grid for place, grid in grids.items() if len(grid) > 1}:
        yield dependence.shapley_dependence(explanation, grids, output=output)


def _of_patients(
    result: Explanation | Lime, rows: Sequence[int] | None, level: str | None
) -> list[Display]:
    output = None if level is None else output_of(result.schema, level)
    risks = result.risk if isinstance(result, Lime) else result.prediction
    names = [str(name) for name in (range(len(risks)) if result.index is None else result.index)]
    rows = telling_rows(result.schema, risks, output) if rows is None else rows
    if strays := [row for row in rows if not 0 <= row < len(risks)]:
        raise InputError(f"There is no row {strays[0]}: they run from 0 to {len(risks) - 1}.")
    subjects = [Subject(row, f"Patient {names[row]}", str(row), output=output) for row in rows]
    if isinstance(result, Lime):
        together = [lime_heat_map(result, names, output=output)] if len(risks) > 1 else []
        return [*(lime_bars(result, subject) for subject in subjects), *together]
    own = [draw(result, subject) for subject in subjects for draw in (waterfall, force)]
    return [*group_displays(result, output), *own]


def _of_curves(result: Dependence | Surface, output: int | None) -> list[Display]:
    if isinstance(result, Surface):
        return [dependence.two_way_dependence(result, output=output)]
    return [
        dependence.partial_dependence([result]),
        dependence.individual_curves([result], output=output),
    ]


UNPROVEN = (
    "The model was not shown to do better than chance, so this figure may show nothing but noise."
)
_UNCONFIRMED = "Held-out patients confirm no single predictor, so read this with caution."
COMPOSITE = "This patient is a composite of several, not a real person."


def report_displays(interpretation: Interpretation) -> list[Display]:
    """What matters, which way, how surely, for whom, and the data behind it; private ones last.

    A quick run gets the core, and a thorough one every figure. A model that may be no better
    than chance gets no figure that tells a story.
    """
    if not interpretation.trusted:
        shown = [
            contributions.importance_bars(interpretation.explanation),
            rankings.permutation_plot(interpretation.permutation),
        ]
        return [*map(cautioned, shown), *_data(interpretation)]
    parts = _cohort, _examples, _data, _private
    shown = [display for part in parts for display in part(interpretation)]
    if not interpretation.permutation.confirmed.any():
        shown[:2] = [replace(each, caption=f"{_UNCONFIRMED} {each.caption}") for each in shown[:2]]
    return shown


def cautioned(display: Display) -> Display:
    return replace(display, caption=f"{UNPROVEN} {display.caption}")


def _cohort(found: Interpretation) -> Iterator[Display]:
    yield contributions.importance_bars(found.explanation)
    yield contributions.beeswarm(found.explanation)
    yield from _correlated(found.correlated)
    if "violin" in found.figures:
        yield contributions.layered_violin(found.explanation)
    if found.curves:
        yield _curves(found)
    if found.curves and "contribution-by-value" in found.figures:
        names = found.explanation.schema.names
        grids = {names.index(curve.variable.name): curve.grid for curve in found.curves}
        yield dependence.shapley_dependence(found.explanation, grids)
    if found.surface:
        yield dependence.two_way_dependence(found.surface)
    if "permutation-importance" in found.figures:
        yield rankings.permutation_plot(found.permutation)
    if "ranks" in found.figures and len(found.explanation.schema.names) > 1:
        yield rankings.rank_plot(found.ranking)


def _correlated(found: CorrelatedValues) -> Iterator[Display]:
    if found.by_group:
        bars = contributions.importance_bars(found.by_group)
        title, listed = "What moves the risk, by group", "; ".join(g.listed for g in found.groups)
        caption = (
            f"These predictors are changed together, and get one bar: {listed}. This avoids "
            "combinations of them that no patient has. The example patients use the same groups. "
        )
        yield replace(bars, name="importance-grouped", title=title, caption=caption + bars.caption)
    if found.conditional:
        bars = contributions.importance_bars(found.conditional)
        title = "What moves the risk, allowing for correlation"
        caption = (
            "These are conditional Shapley values, from a Gaussian copula. A predictor also gets "
            "credit for what it tells of the others, even if the model does not use it. "
        )
        yield replace(
            bars, name="importance-conditional", title=title, caption=caption + bars.caption
        )


def _curves(found: Interpretation) -> Display:
    figure = dependence.partial_dependence(found.curves)
    titles = [v.title for v in found.explanation.schema.predictors if v.name in found.removed]
    if not titles:
        return figure
    flat = f"Selection left {listed(titles)} out of the model, so any curve would be flat."
    return replace(figure, caption=f"{figure.caption} {flat}")


def _examples(found: Interpretation) -> Iterator[Display]:
    examples = found.examples
    subjects = [
        Subject(row, name, f"example-{row + 1}", private=False, output=examples.outputs[row])
        for row, name in enumerate(examples.names)
    ]
    last, ends = subjects[-1:], list(dict.fromkeys([subjects[0], subjects[-1]]))
    for subject in {"quick": last, "standard": ends, "thorough": subjects[:6]}[found.effort]:
        words = " ".join((COMPOSITE, *examples.sentences[subject.row]))
        yield waterfall(examples.explanation, subject, words=words)
    others: list[Display] = []
    if "force" in found.figures:
        others += (
            force(examples.explanation, s) for s in (ends if "force" in found.asked else last)
        )
    if examples.lime:
        others += (lime_bars(examples.lime, s) for s in (ends if "lime" in found.asked else last))
    yield from (replace(each, caption=f"{each.caption} {COMPOSITE}") for each in others)


def _data(found: Interpretation) -> Iterator[Display]:
    data, outcome = found.overview, found.explanation.schema.outcome
    if data.correlations and "correlations" in found.figures:
        yield overview.correlation_matrix(data.correlations)
    if data.histograms and "histograms" in found.figures:
        yield overview.histograms(data.histograms)
    if "densities" in found.figures and (fine := [each for each in data.bands if not each.coarse]):
        yield overview.densities(fine, outcome)
    if data.bands and "joint-outcome" in found.figures:
        yield overview.outcome_joint_plot(data.bands[0], outcome)
    if data.joint and "joint-predictors" in found.figures:
        yield overview.predictor_joint_plot(data.joint)


def _private(found: Interpretation) -> Iterator[Display]:
    if "heatmap" in found.figures:
        yield contributions.heatmap(found.explanation)
    if found.curves and "ice" in found.figures:
        yield dependence.individual_curves(found.curves)
    if found.lime and "lime-heat-map" in found.figures:
        yield lime_heat_map(found.lime)
