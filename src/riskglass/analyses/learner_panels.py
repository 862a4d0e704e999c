"""`panels` in [compare]: each learner's accuracy, calibration and importance."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from riskglass.analyses.standalone import Competitor, bars_by_model
from riskglass.analyses.variant_fits import GroupedCalibration, calibration_of
from riskglass.core.cohort import Dataset
from riskglass.core.records import Estimate, FloatArray, Record
from riskglass.core.seeds import seed_for
from riskglass.evaluation.performance import measure
from riskglass.explain.grid import some_rows
from riskglass.explain.importance import permutation_importance
from riskglass.outcomes.kinds import kind_of
from riskglass.report.cells import MEASURES, SHARES, measured, plain, probability, share
from riskglass.report.document import Block, Cell, ReportTable, Row
from riskglass.report.figures.display import GUIDE, INK, Display, line_style
from riskglass.report.figures.labels import fitted, name_columns, name_rows
from riskglass.report.figures.panels import (
    in_percent,
    legend_across,
    small_panels,
    small_panels_size,
)
from riskglass.report.model import settings_in_words

_MOST_PANELS = 9
_MOST_FOLDS, _ROWS_SHUFFLED = 5, 2000
_OF_CALLS = ("accuracy", "sensitivity", "specificity", "ppv", "balanced_accuracy", "f1", "youden")
_SHORT = {"ppv": "PPV", "f1": "F1", "youden": "Youden"}


class MethodCalibration(Record):
    """Held-out risks after one method of calibration. `grouped` is for a yes/no outcome."""

    brier: Estimate
    slope: Estimate
    grouped: GroupedCalibration | None


class LearnerResult(Record):
    """A candidate as a model of its own, on held-out patients.

    `confusion` has the share of each true level (down) that is given each call (across).
    `importance` is the rise in log loss when a predictor is shuffled.
    """

    predictors: tuple[str, ...]
    measures: dict[str, Estimate]
    confusion: FloatArray
    calibration: dict[str, MethodCalibration] = {}
    importance: dict[str, Estimate] = {}


def learner_result(
    each: Competitor, panels: Sequence[str], dataset: Dataset, seed: int
) -> LearnerResult:
    performance, kind = measure(each.held_out), each.model.kind
    calibration = {
        method: MethodCalibration(
            brier=kind.headline(held)["brier"],
            slope=kind.slope(held),
            grouped=calibration_of(held, seed=seed),
        )
        for method, held in each.by_calibration.items()
        if "calibration" in panels
    }
    totals = performance.confusion.sum(axis=1, keepdims=True)
    return LearnerResult(
        predictors=each.model.used_predictors,
        measures=performance.measures,
        confusion=(performance.confusion / np.maximum(totals, 1e-12)).round(2),
        calibration=calibration,
        importance=_importance(each, dataset, seed) if "importance" in panels else {},
    )


def _importance(each: Competitor, dataset: Dataset, seed: int) -> dict[str, Estimate]:
    folds, seed = each.folds[:_MOST_FOLDS], seed_for(seed, "permutation")
    most = _ROWS_SHUFFLED // len(folds)
    some = [(model, rows[some_rows(len(rows), most, seed)]) for model, rows in folds]
    found = permutation_importance(
        some, dataset, shuffles=2, inflation=each.held_out.inflation, seed=seed
    )
    return dict(zip(dataset.schema.names, found.difference, strict=True))


@dataclass(frozen=True)
class LearnerPanels:
    """The tables and figures. Their names end in `suffix`."""

    competitors: Sequence[Competitor]
    results: Mapping[str, LearnerResult]
    dataset: Dataset
    suffix: str

    @property
    def _drawn(self) -> dict[str, LearnerResult]:
        return dict(list(self.results.items())[:_MOST_PANELS])

    @property
    def _rest(self) -> str:
        more = len(self.results) > _MOST_PANELS
        return f" The first {_MOST_PANELS} models are drawn." if more else ""

    @property
    def _titles(self) -> dict[str, str]:
        schema = self.dataset.schema
        variables = (*schema.predictors, *(each.variable for each in schema.derived))
        return {variable.name: variable.title for variable in variables}

    def models(self) -> ReportTable:
        rows = []
        for each in self.competitors:
            choice, used = each.choice, [self._titles[n] for n in each.model.used_predictors]
            everything = len(used) == len(self.dataset.schema.names)
            needs = f"All {len(used)}" if everything else f"{len(used)}: {', '.join(used)}"
            rows.append(Row([each.name, choice.stage, settings_in_words(choice), needs]))
        header = ["Model", "Chosen in tuning", "Other settings", "Measurements needed"]
        title = "Each learner, fitted to all patients"
        return ReportTable(f"learners_models{self.suffix}", title, header, rows, prose=range(4))

    def accuracy(self) -> Iterator[Block]:
        found = next(iter(self.results.values())).measures
        names = [name for name in _OF_CALLS if name in found]
        rows = []
        for model, own in self.results.items():
            cells: list[Cell] = [model, measured("auroc", own.measures["auroc"], fine=True)]
            cells += (
                share(own.measures[n], 1) if n in SHARES else plain(own.measures[n]) for n in names
            )
            rows.append(Row(cells))
        header = ["Model", "AUROC (95% CI)", *(_SHORT.get(n, MEASURES[n][0]) for n in names)]
        note = (
            "On held-out patients. Picking the best row now would flatter it. The file in tables/ "
            "has every interval."
        )
        title = "Classification by each learner"
        yield ReportTable(f"learners_accuracy{self.suffix}", title, header, rows, [note])
        yield self._confusion()

    def _confusion(self) -> Display:
        drawn = self._drawn
        levels = [fitted(name, 0.9, 1) for name in kind_of(self.dataset.schema.outcome).class_names]

        def draw(figure: Figure) -> None:
            panels, cells = small_panels(figure, len(drawn)), range(len(levels))
            for axes, (model, own) in zip(panels, drawn.items(), strict=True):
                axes.pcolormesh(cells, cells, own.confusion, cmap="Blues", vmin=0, vmax=1)
                for (row, column), value in np.ndenumerate(own.confusion):
                    colour, size = "white" if value > 0.6 else INK, min(9, 30 / len(levels))
                    text = f"{value:.0%}"
                    axes.text(column, row, text, color=colour, size=size, ha="center", va="center")
                name_columns(axes, levels)
                axes.set_title(model, fontsize=8.5)
                axes.tick_params(length=0)
                axes.spines[:].set_visible(False)
            name_rows(panels[0], levels)
            panels[0].set_ylim(len(levels) - 0.5, -0.5)
            figure.supxlabel("The model’s call", size=9)
            figure.supylabel("True outcome", size=9)

        caption = f"Held-out patients. Each row adds up to 100%.{self._rest}"
        title, size = "Confusion matrix of each learner", small_panels_size(len(drawn))
        return Display(f"learners_confusion{self.suffix}", title, caption, draw, size)

    def calibration(self) -> Iterator[Block]:
        first = next(iter(self.results.values())).calibration
        methods = {
            "uncorrected": "Undersampled, not corrected",
            "none": "Dal Pozzolo’s correction" if "uncorrected" in first else "Not recalibrated",
            "platt": "Platt scaling",
            "isotonic": "Isotonic regression",
        }
        rows = []
        for model, own in self.results.items():
            rows.append(Row([model], "heading"))
            for method, found in own.calibration.items():
                cells: list[Cell] = [methods[method], plain(found.brier, 4)]
                cells.append(measured("calibration_slope", found.slope))
                if test := found.grouped:
                    cells += [plain(test.spiegelhalter_z), probability(test.spiegelhalter_p)]
                rows.append(Row(cells))
        header = ["Calibration", "Brier score", "Slope (95% CI)"]
        notes = ["Each method was learned within the folds. Picking the best now would flatter it."]
        if tested := first["none"].grouped is not None:
            header += ["Spiegelhalter z", "P"]
            notes.append("A large P value does not show good calibration.")
        title = "Calibration of each learner, by each method"
        yield ReportTable(f"learners_calibration{self.suffix}", title, header, rows, notes)
        if tested:
            yield self._calibration_curves(title, methods)

    def _calibration_curves(self, title: str, methods: Mapping[str, str]) -> Display:
        drawn = self._drawn
        table = pd.DataFrame(
            [
                (model, methods[method], group.rows, group.risk, group.observed.estimate)
                for model, own in drawn.items()
                for method, found in own.calibration.items()
                for group in (found.grouped.groups if found.grouped else ())
            ],
            columns=["model", "calibration", "rows", "risk", "observed"],
        )
        top = min(1.0, 1.08 * float(table[["risk", "observed"]].to_numpy().max(initial=0.01)))

        def draw(figure: Figure) -> None:
            panels = small_panels(figure, len(drawn))
            for axes, model in zip(panels, drawn, strict=True):
                axes.plot([0, 1], [0, 1], **GUIDE)
                own = table[table["model"] == model].groupby("calibration", sort=False)
                for turn, (method, groups) in enumerate(own):
                    points = groups["risk"], groups["observed"]
                    axes.plot(*points, label=method, marker=".", lw=1, **line_style(turn))
                axes.set(xlim=(0, top), ylim=(0, top))
                axes.set_title(model, fontsize=8.5)
                in_percent(axes, most=4)
            figure.supxlabel("Predicted risk", size=9)
            figure.supylabel("Observed rate", size=9)
            legend_across(figure, *panels[0].get_legend_handles_labels())

        caption = "Each point is a group of held-out patients. On the diagonal, risks come true."
        width, height = small_panels_size(len(drawn))
        name, size = f"learners_calibration{self.suffix}", (width, height + 0.5)
        return Display(name, title, caption + self._rest, draw, size, table)

    def importance(self) -> Iterator[Block]:
        harm = {
            model: {name: rise.estimate for name, rise in own.importance.items()}
            for model, own in self._drawn.items()
        }
        caption = (
            "One measurement at a time was shuffled among held-out patients (permutation "
            f"importance). A long bar means that the learner needs it.{self._rest}"
        )
        name, title = f"learners_importance{self.suffix}", "What each learner needs"
        yield bars_by_model(name, title, caption, harm, self._titles, "Rise in log loss")
        shares = {
            each.name: {name: 100 * size for name, size in selection.importance.items()}
            for each in self.competitors[:_MOST_PANELS]
            if (selection := each.choice.selection) and selection.importance
        }
        if shares:
            caption = (
                "The predictors that selection kept from all patients, by the built-in importance "
                "of the learner that ranked them. It is measured on training rows."
            )
            name, title = f"learners_selection{self.suffix}", "What was selected for each learner"
            yield bars_by_model(
                name, title, caption, shares, self._titles, "Share of importance (%)"
            )
