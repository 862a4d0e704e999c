"""Each candidate of a search as a model of its own, for [compare]."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from riskglass.core.observations import HeldOut
from riskglass.core.records import Ints
from riskglass.evaluation.development import Development
from riskglass.model.riskmodel import RiskModel
from riskglass.report.figures.display import WIDE, Display, level_colour
from riskglass.report.figures.labels import MOST_ROWS, fitted, left_out, name_rows
from riskglass.report.figures.panels import small_panels
from riskglass.training.ensemble import Standalone, TunedCandidate
from riskglass.training.resampling import Fold


@dataclass(frozen=True)
class Competitor:
    """`model` is fitted to every row, and `folds` are its models in the validation.

    `held_out` has their risks and thresholds, and `by_calibration` their risks by other methods.
    """

    choice: TunedCandidate
    model: RiskModel
    folds: tuple[Fold, ...]
    held_out: HeldOut
    by_calibration: dict[str, HeldOut]

    @property
    def name(self) -> str:
        return self.choice.name


def competitor(development: Development, choice: TunedCandidate, calibration: str) -> Competitor:
    """Nothing is fitted again: these are the very models of the leaderboard."""
    *tested, final = (
        next(c.standalone for c in each.contenders if c.choice.name == choice.name and c.standalone)
        for each in development.procedure.fitted
    )
    rows: list[Ints] = [fold.held_out for fold in development.folds]
    own: list[Standalone] = tested[: len(rows)]
    thresholds = np.repeat([each.model.threshold_risk for each in own], [*map(len, rows)])
    scored = replace(development.candidates[choice.name], threshold=thresholds)
    by_calibration = {
        method: replace(scored, risk=np.concatenate([each.risks[method] for each in own]))
        for method in final.risks
    }
    folds = tuple(Fold(each.model, held) for each, held in zip(own, rows, strict=True))
    return Competitor(choice, final.model, folds, by_calibration[calibration], by_calibration)


def bars_by_model(
    name: str,
    title: str,
    caption: str,
    sizes: Mapping[str, Mapping[str, float]],
    titles: Mapping[str, str],
    axis: str,
) -> Display:
    """A panel of bars for each model. `sizes` is by model, then by predictor."""
    table = pd.DataFrame(sizes)
    table = table.iloc[np.argsort(-table.sum(axis=1).to_numpy(), kind="stable")]
    shown = table.iloc[:MOST_ROWS].fillna(0)
    limits = shown.to_numpy().min(initial=0), 1.05 * shown.to_numpy().max(initial=1e-9)

    def draw(figure: Figure) -> None:
        panels = small_panels(figure, len(sizes))
        for turn, (axes, model) in enumerate(zip(panels, sizes, strict=True)):
            axes.barh(range(len(shown)), shown[model], color=level_colour(turn))
            axes.set_title(model, fontsize=8.5)
            axes.set_xlim(*limits)
            axes.grid(axis="x")
            axes.tick_params(axis="y", length=0, labelsize=8)
        name_rows(panels[0], [fitted(titles[each], lines=1) for each in shown.index])
        panels[0].spines["left"].set_visible(True)
        figure.supxlabel(axis, fontsize=9)

    size = WIDE, 0.4 + math.ceil(len(sizes) / 3) * (0.7 + 0.19 * max(len(shown), 3))
    caption += left_out(len(shown), len(table))
    return Display(name, title, caption, draw, size, table.reset_index(names="predictor"))
