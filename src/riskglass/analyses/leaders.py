"""`leaders` in [compare]: the best models explained side by side, on the same patients."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
from matplotlib.figure import Figure

from riskglass.analyses.standalone import Competitor, bars_by_model
from riskglass.core.cohort import Dataset
from riskglass.core.records import Record
from riskglass.core.seeds import seed_for
from riskglass.explain.background import SIZE, composite_background, example_patients
from riskglass.explain.explanation import Explanation
from riskglass.explain.grid import grid_of, some_rows
from riskglass.explain.shapley import Explainer
from riskglass.report.cells import plain
from riskglass.report.document import Block, ReportTable, Row
from riskglass.report.figures import contributions
from riskglass.report.figures.catalogue import COMPOSITE
from riskglass.report.figures.dependence import shapley_dependence
from riskglass.report.figures.display import WIDE, Display
from riskglass.report.figures.labels import fitted, main_level, ranked
from riskglass.report.figures.patient import Subject, force, waterfall

_MOST_PATIENTS, _FEWEST_PATIENTS = 200, 60
# An outside engine is run on every mixture of a patient and a background entry.
_ENGINE_BACKGROUND = 16
_HEADING = 0.28  # Inches.


class Leaders(Record):
    """`importance` gives each model's mean absolute contribution to risk, by predictor.

    `agreement` is the correlation of each model's contributions with the first model's, over
    all the patients and predictors.
    """

    patients: int
    importance: dict[str, dict[str, float]]
    agreement: dict[str, float]

    @property
    def predictors(self) -> list[str]:
        """Most important first, on average."""
        models = list(self.importance.values())
        return sorted(models[0], key=lambda name: -sum(each[name] for each in models))


@dataclass(frozen=True)
class ExplainedLeaders:
    """By model: the same real patients, and the same composite examples."""

    patients: dict[str, Explanation]
    examples: dict[str, Explanation]

    def summary(self) -> Leaders:
        first = next(iter(self.patients.values()))
        importance = {
            name: dict(zip(first.schema.names, each.importance.mean(axis=1).tolist(), strict=True))
            for name, each in self.patients.items()
        }
        values = [each.contributions.ravel() for each in self.patients.values()]
        with np.errstate(invalid="ignore", divide="ignore"):
            agreement = np.atleast_2d(np.corrcoef(values))
        return Leaders(
            patients=len(first.patients),
            importance=importance,
            agreement=dict(zip(self.patients, agreement[0].tolist(), strict=True)),
        )


def explain_leaders(
    leaders: Sequence[Competitor], dataset: Dataset, *, seed: int, jobs: int
) -> ExplainedLeaders:
    first = leaders[0].model
    size = SIZE if all(each.model.portable for each in leaders) else _ENGINE_BACKGROUND
    background = composite_background(
        first, dataset.values, dataset.patient, seed=seed, size=size, weight=dataset.weight
    )
    explainers = {e.name: Explainer(e.model, background=background, seed=seed) for e in leaders}
    affordable = min(each.affordable_patients() for each in explainers.values())
    count = int(np.clip(affordable, _FEWEST_PATIENTS, _MOST_PATIENTS))
    some = dataset.take(some_rows(len(dataset), count, seed_for(seed, "leaders")))
    composites, patients, examples = example_patients(first, background), {}, {}
    for name, explainer in explainers.items():
        found = explainer.explain(some.values, jobs=jobs)
        patients[name] = replace(found, patient=some.patient, weight=some.weight)
        examples[name] = explainer.explain(composites, jobs=jobs)
    return ExplainedLeaders(patients, examples)


def stacked(name: str, displays: Mapping[str, Display]) -> Display:
    """Figures of one kind, each under its model's name."""
    heights = [height for each in displays.values() for height in (_HEADING, each.size[1])]
    first = next(iter(displays.values()))

    def draw(figure: Figure) -> None:
        parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
        for (model, each), top, body in zip(displays.items(), parts[::2], parts[1::2], strict=True):
            heading = fitted(model, first.size[0] - 0.2, 1, size=9.5, bold=True)
            top.text(0.01, 0.4, heading, size=9.5, weight="bold", va="center")
            each.draw(cast(Figure, body))

    title, size = f"{first.title}, in two models", (min(first.size[0], WIDE), sum(heights))
    return Display(name, title, first.caption, draw, size, private=first.private)


def _paired(found: ExplainedLeaders, suffix: str) -> Iterator[Display]:
    def pair(
        name: str, of: Mapping[str, Explanation], figure: Callable[[Explanation], Display]
    ) -> Display:
        two = {model: figure(each) for model, each in list(of.items())[:2]}
        return stacked(f"leaders_{name}{suffix}", two)

    first = next(iter(found.patients.values()))
    output = main_level(first)
    yield pair("beeswarm", found.patients, contributions.beeswarm)
    yield pair("heatmap", found.patients, partial(contributions.heatmap, output=output))
    grids = {
        place: grid_of(first.schema.predictors[place], first.patients[:, place], first.owners)
        for place in ranked(first, 3)
    }
    if grids := {place: grid for place, grid in grids.items() if len(grid) > 1}:
        yield pair(
            "by_value", found.patients, partial(shapley_dependence, grids=grids, output=output)
        )
    last = len(next(iter(found.examples.values())).patients) - 1
    for turn, row in enumerate(dict.fromkeys([0, last]), start=1):
        subject = Subject(row, f"Example {'AB'[turn - 1]}", "", private=False, output=output)
        for name, figure in (("waterfall", waterfall), ("force", force)):
            both = pair(
                f"{name}_{'ab'[turn - 1]}", found.examples, partial(figure, subject=subject)
            )
            yield replace(both, caption=f"{both.caption} {COMPOSITE}")


def leader_blocks(found: ExplainedLeaders, suffix: str) -> Iterator[Block]:
    """The heatmaps among them are private."""
    leaders, schema = found.summary(), next(iter(found.patients.values())).schema
    title_of = {variable.name: variable.title for variable in schema.predictors}
    sizes = {
        model: {name: 100 * size for name, size in own.items()}
        for model, own in leaders.importance.items()
    }
    caption = (
        f"Shapley values for the same {leaders.patients:,} patients. What every model leans on is "
        "more likely to be in the data than what only one does."
    )
    axis = "Mean absolute contribution to risk (percentage points)"
    title = "What the leading models lean on"
    yield bars_by_model(f"leaders{suffix}", title, caption, sizes, title_of, axis)
    rows = [
        Row([title_of[name], *(plain(own[name], 1) for own in sizes.values())])
        for name in leaders.predictors
    ]
    agreement = Row(["Agreement with the first", *map(plain, leaders.agreement.values())], "strong")
    note = (
        "In percentage points of risk. Agreement is the correlation of the models’ contributions "
        "over all patients and predictors."
    )
    title = "Mean absolute contribution in each leading model"
    yield ReportTable(f"leaders{suffix}", title, ["Predictor", *sizes], [*rows, agreement], [note])
    yield from _paired(found, suffix)
