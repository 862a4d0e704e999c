"""The explanation figures of a report, in reading order."""

from collections.abc import Iterator
from dataclasses import replace

from riskglass.explain.interpretation import Interpretation
from riskglass.report.figures import contributions, dependence, overview, rankings
from riskglass.report.figures.display import Display
from riskglass.report.figures.lime import lime_bars, lime_heat_map
from riskglass.report.figures.patient import Subject, force, waterfall

UNPROVEN = (
    "The model was not shown to do better than chance, so this figure may show nothing but noise."
)
_UNCONFIRMED = "Held-out patients confirm no single predictor, so read this with caution."
_COMPOSITE = "This patient is a composite of several, not a real person."


def displays(interpretation: Interpretation) -> list[Display]:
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
    if found.effort == "thorough":
        yield contributions.layered_violin(found.explanation)
    if found.curves:
        yield dependence.partial_dependence(found.curves)
    if found.effort == "quick":
        return
    if found.curves and found.effort == "thorough":
        names = found.explanation.schema.names
        grids = {names.index(curve.variable.name): curve.grid for curve in found.curves}
        yield dependence.shapley_dependence(found.explanation, grids)
    if found.surface:
        yield dependence.two_way_dependence(found.surface)
    yield rankings.permutation_plot(found.permutation)
    if len(found.explanation.schema.names) > 1:
        yield rankings.rank_plot(found.ranking)


def _examples(found: Interpretation) -> Iterator[Display]:
    examples = found.examples
    subjects = [
        Subject(row, name, f"example-{row + 1}", private=False, output=examples.outputs[row])
        for row, name in enumerate(examples.names)
    ]
    last = subjects[-1]
    chosen = {"quick": [last], "standard": [subjects[0], last], "thorough": subjects[:6]}
    for subject in dict.fromkeys(chosen[found.effort]):
        words = " ".join((_COMPOSITE, *examples.sentences[subject.row]))
        yield waterfall(examples.explanation, subject, words=words)
    others = [force(examples.explanation, last)] if found.effort == "thorough" else []
    if examples.lime:
        others.append(lime_bars(examples.lime, last))
    yield from (replace(each, caption=f"{each.caption} {_COMPOSITE}") for each in others)


def _data(found: Interpretation) -> Iterator[Display]:
    data = found.overview
    if data.correlations:
        yield overview.correlation_matrix(data.correlations)
    if found.effort != "thorough":
        return
    if data.histograms:
        yield overview.histograms(data.histograms)
    if data.bands:
        yield overview.outcome_joint_plot(data.bands, found.explanation.schema.outcome)
    if data.joint:
        yield overview.predictor_joint_plot(data.joint)


def _private(found: Interpretation) -> Iterator[Display]:
    if found.effort == "quick":
        return
    yield contributions.heatmap(found.explanation)
    if found.effort == "thorough" and found.curves:
        yield dependence.individual_curves(found.curves)
    if found.effort == "thorough" and found.lime:
        yield lime_heat_map(found.lime)
