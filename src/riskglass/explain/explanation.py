"""Shapley values, with what they are values of."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from scipy.special import stdtrit

from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.records import Estimate, Floats, Ints
from riskglass.core.schema import Schema
from riskglass.core.wording import stated
from riskglass.explain.groups import Group, leaders_of
from riskglass.outcomes.base import OutcomeKind
from riskglass.outcomes.kinds import kind_of
from riskglass.stats.uncertainty import Clusters, mean

if TYPE_CHECKING:
    import pandas as pd

Scale = Literal["risk", "log-odds"]


@dataclass(frozen=True)
class Explanation:
    """Shapley values per raw predictor: baseline + contributions = prediction.

    Attributes
    ----------
    baseline, prediction : array
        The background's mean, and each patient's own, by class.
    scale : "risk" or "log-odds"
        The unit of all values.
    exact : bool
        False if the values were sampled.

    Notes
    -----
    `patients` is (rows, predictors), coded. `contributions` and `standard_errors` are
    (rows, predictors, outputs), `baseline` is (outputs,) and `prediction` is (rows, outputs);
    the outputs are the outcome's `risk_levels`. Standard errors are zero when `exact`; they
    measure the sampling of orderings, not the uncertainty of the model. `index` labels the rows
    of every table, so that they line up with the user's own. `patient` says whose each row is,
    where that is known, and `weight` how much it counts in a mean.

    Values are interventional unless `conditional`. Each of `groups` is one predictor here, with
    its first member's column in `patients`; `ungrouped` then has the model's own columns.
    """

    schema: Schema
    patients: Floats
    contributions: Floats
    standard_errors: Floats
    baseline: Floats
    prediction: Floats
    scale: Scale
    exact: bool
    background_size: int
    index: "Sequence[Hashable] | pd.Index | None" = None
    patient: Ints | None = None
    weight: Floats | None = None
    conditional: bool = False
    groups: tuple[Group, ...] = ()
    ungrouped: Floats | None = None

    def __post_init__(self) -> None:
        if self.index is not None and len(self.index) != len(self.patients):
            raise ValueError(f"{len(self.index)} row labels for {len(self.patients)} patients")

    def by_group(self, groups: Sequence[Group]) -> "Explanation":
        """With one column for each group, from values that are at the place of its first member."""
        if not groups:
            return self
        places = np.unique(leaders_of(groups, len(self.schema.names)))
        standing = {group.places[0]: group.variable for group in groups}
        players = tuple(standing.get(at, self.schema.predictors[at]) for at in places.tolist())
        return replace(
            self,
            schema=Schema(predictors=players, outcome=self.schema.outcome),
            patients=self.patients[:, places],
            contributions=self.contributions[:, places],
            standard_errors=self.standard_errors[:, places],
            groups=tuple(groups),
            ungrouped=self.patients,
        )

    @property
    def method(self) -> str:
        """The kind of values, for a sentence."""
        kind = "conditional" if self.conditional else "interventional"
        return f"{kind} Shapley values"

    @property
    def inputs(self) -> Floats:
        """The patients as the model takes them."""
        return self.patients if self.ungrouped is None else self.ungrouped

    def group_at(self, place: int) -> Group | None:
        name = self.schema.predictors[place].name
        return next((group for group in self.groups if group.name == name), None)

    def names_at(self, place: int) -> list[str]:
        """The model's own predictors behind a column."""
        group = self.group_at(place)
        return group.names if group else [self.schema.names[place]]

    def stated(self, row: int, place: int) -> str:
        """A patient's value of a predictor, or values of a group, as they are read out."""
        if group := self.group_at(place):
            return group.stated(self.inputs[row])
        return stated(self.schema.predictors[place], self.patients[row, place])

    @property
    def kind(self) -> OutcomeKind:
        return kind_of(self.schema.outcome)

    @property
    def owners(self) -> Ints:
        """`patient`, or else a different number for each row."""
        return np.arange(len(self.patients)) if self.patient is None else self.patient

    @property
    def importance(self) -> Floats:
        """Each predictor's mean absolute contribution, by class."""
        importance: Floats = np.average(np.abs(self.contributions), axis=0, weights=self.weight)
        return importance

    @property
    def importance_estimates(self) -> list[list[Estimate]]:
        """`importance` with 95% intervals for the sampling of patients, by predictor and output.

        They are t intervals on the log scale, as sizes are skewed. The model is taken as fixed.
        """
        size, patients = self.importance, Clusters.of(self.owners, weight=self.weight)
        count, each = patients.count(patients.counted), np.abs(self.contributions).T
        variance = [[patients.variance(mean(own, patients).influence) for own in by] for by in each]
        error = np.sqrt(np.transpose(variance) * count / max(count - 1, 1))
        factor = np.exp(stdtrit(count - 1, 0.975) * error / np.where(size > 0, size, 1))
        return [
            [Estimate(estimate=value, low=low, high=high) for value, low, high in predictor]
            for predictor in np.stack([size, size / factor, size * factor], axis=-1).tolist()
        ]

    @property
    def additivity_error(self) -> float:
        """The most by which baseline plus contributions misses a prediction."""
        gap = self.baseline + self.contributions.sum(axis=1) - self.prediction
        return float(np.abs(gap).max(initial=0))

    @property
    def values(self) -> "pd.DataFrame":
        """The contributions: patients by predictors, under each class if there are several."""
        import pandas as pd

        if self.kind.has_event:
            return self.values_for()
        tables = {level: self.values_for(level) for level in self.schema.outcome.levels}
        return pd.concat(tables, axis=1, names=["level", "predictor"])

    def values_for(self, level: str | None = None) -> "pd.DataFrame":
        """The contributions to one class's risk."""
        return self._table(self._for_level(level)[1], self.schema.names)

    def errors_for(self, level: str | None = None) -> "pd.DataFrame":
        """The standard errors of `values_for`."""
        return self._table(self.standard_errors[:, :, self._output(level)], self.schema.names)

    def frame(self, level: str | None = None) -> "pd.DataFrame":
        """`baseline`, one column per predictor, and their sum: `risk`, or `log_odds`.

        Notes
        -----
        With more than two classes and no `level`, each patient has a row for each class, named
        in a first column, `level`. A predictor with the name of one of these columns is headed,
        for example, `risk (predictor)`.
        """
        import pandas as pd

        outcome, total = self.schema.outcome, "risk" if self.scale == "risk" else "log_odds"
        if level is None and not self.kind.has_event:
            table = pd.concat([self.frame(level) for level in outcome.levels])
            table.insert(0, "level", np.repeat(outcome.levels, len(self.patients)))
            return table.iloc[np.arange(len(table)).reshape(len(outcome.levels), -1).T.ravel()]
        fixed = {"baseline", total} if self.kind.has_event else {"baseline", total, "level"}
        names = list(self.schema.names)
        for place in [place for place, name in enumerate(names) if name in fixed]:
            name = names[place]
            while name in names:
                name += " (predictor)"
            names[place] = name
        return self._table(np.column_stack(self._for_level(level)), ["baseline", *names, total])

    def to_shap(self, level: str | None = None) -> Any:
        """One level's values as a `shap.Explanation`, for that library's plots."""
        baseline, contributions, _ = self._for_level(level)
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_shap needs the shap package: pip install shap") from error
        shown = self.patients.astype(object)
        for place, variable in enumerate(self.schema.predictors):
            if variable.kind == "categorical":
                codes = np.nan_to_num(self.patients[:, place], nan=-1).astype(int)
                shown[:, place] = np.array([*variable.levels, "missing"], dtype=object)[codes]
        for place in filter(self.group_at, range(shown.shape[1])):
            shown[:, place] = [self.stated(row, place) for row in range(len(shown))]
        return shap.Explanation(
            values=contributions.copy(),
            base_values=baseline,
            data=self.patients.copy(),
            display_data=shown,
            feature_names=[variable.title_with_unit for variable in self.schema.predictors],
            error_std=None if self.exact else self.standard_errors[:, :, self._output(level)],
        )

    def _output(self, level: str | None) -> int:
        outcome = self.schema.outcome
        if level is None and not self.kind.has_event:
            raise InputError(f"Say which level of '{outcome.name}': {quoted(outcome.levels)}.")
        if level is not None and level not in outcome.levels:
            hint = suggestion(str(level), outcome.levels)
            raise InputError(f"'{outcome.name}' has no level '{level}'. {hint}")
        return 0 if level is None or self.kind.has_event else outcome.levels.index(level)

    def _for_level(self, level: str | None) -> tuple[Floats, Floats, Floats]:
        """Each row's baseline, contributions and prediction."""
        output, outcome = self._output(level), self.schema.outcome
        baseline = np.full(len(self.patients), self.baseline[output])
        contributions, prediction = self.contributions[:, :, output], self.prediction[:, output]
        if self.kind.has_event and level == outcome.levels[0]:
            whole = 1.0 if self.scale == "risk" else 0.0
            return whole - baseline, 0.0 - contributions, whole - prediction
        return baseline, contributions, prediction

    def _table(self, cells: Floats, columns: Sequence[str]) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(cells, index=self.index, columns=list(columns), copy=True)
