"""All that is said about a fitted model and its cohort."""

import json
from dataclasses import dataclass
from typing import Any

import pandas as pd

from riskglass.explain.dependence import Dependence, Surface
from riskglass.explain.explanation import Explanation
from riskglass.explain.lime import Lime
from riskglass.explain.overview import Correlations, Histogram, Joint, OutcomeBands
from riskglass.explain.permutation import Permutation
from riskglass.explain.ranks import Ranking
from riskglass.spec.procedure import Effort


@dataclass(frozen=True)
class Examples:
    """Composite patients, who are nobody. Each has a name, and sentences about one output."""

    names: tuple[str, ...]
    outputs: tuple[int, ...]
    explanation: Explanation
    sentences: tuple[tuple[str, ...], ...]
    lime: Lime | None


@dataclass(frozen=True)
class Overview:
    """The data beside the model. What the data are too few for is absent."""

    correlations: Correlations | None = None
    histograms: tuple[Histogram, ...] = ()
    bands: OutcomeBands | None = None
    joint: Joint | None = None


@dataclass(frozen=True)
class Interpretation:
    """`explanation`, `lime` and the ICE curves cover real patients: share `summary()` instead.

    A model is `trusted` if it beat chance on held-out patients; otherwise nothing is claimed.
    `curves` are those of the leading predictors, in order.
    """

    effort: Effort
    trusted: bool
    sentences: tuple[str, ...]
    explanation: Explanation
    permutation: Permutation
    ranking: Ranking
    curves: tuple[Dependence, ...]
    surface: Surface | None
    lime: Lime | None
    examples: Examples
    overview: Overview

    def summary(self) -> dict[str, Any]:
        """Aggregated numbers, fit for results.json. Risks and contributions are from 0 to 1."""
        explanation, levels = self.explanation, self.explanation.schema.outcome.risk_levels
        sizes = zip(explanation.schema.names, explanation.importance.tolist(), strict=True)
        return {
            "better_than_chance": self.trusted,
            "sentences": list(self.sentences),
            "shapley": {
                "scale": explanation.scale,
                "exact": explanation.exact,
                "patients": len(explanation.patients),
                "background_size": explanation.background_size,
                "baseline": dict(zip(levels, explanation.baseline.tolist(), strict=True)),
                "mean_absolute": {name: dict(zip(levels, s, strict=True)) for name, s in sizes},
            },
            "permutation": {
                "log_loss": self.permutation.loss,
                "rows": self.permutation.rows,
                "shuffles": self.permutation.shuffles,
                "predictors": _records(self.permutation.frame()),
            },
            "ranks": _records(self.ranking.frame()),
            "dependence": [row for curve in self.curves for row in _records(curve.frame())],
        }


def _records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records"))
