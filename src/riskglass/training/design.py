"""Filling in, scaling and indicators, learned from training rows alone."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.stats import chi2
from scipy.stats.contingency import chi2_contingency

from riskglass.core.cohort import Dataset
from riskglass.core.observations import Observations, count_patients, patients_in, reached_by
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.core.transforms import Graph, Step, apply_step, column_sources, compute_columns
from riskglass.learners.training import Feature, Training
from riskglass.model.marginal import LevelShares
from riskglass.outcomes.kinds import kind_of
from riskglass.spec.procedure import Steps
from riskglass.stats.summaries import mean_and_variance, shared_quantiles
from riskglass.training.components import Components, features_of, of_curve, of_predictors
from riskglass.training.imputation import Imputations

# With fewer missing values than this, being missing is too rare to learn anything from.
FEWEST_MISSING = 10
_CHAINED_PASSES = 3
_P_TO_BEND = 0.1
_DIRECTIONS = {"increasing": 1, "decreasing": -1, None: 0}


@dataclass(frozen=True)
class Design:
    """The steps that make the learners' columns, and which columns belong to which predictor.

    `marginal` has the categories to average over where they are unknown. `imputations` are for
    fitting alone.
    """

    steps: tuple[Step, ...]
    features: tuple[Feature, ...]
    bases: tuple[Components, ...] = ()
    marginal: tuple[LevelShares, ...] = ()
    imputations: Imputations | None = None

    def to_fit(self, dataset: Dataset, rows: Ints) -> Training:
        """These rows as a learner is fitted to them."""
        if self.imputations is None:
            return self.training(dataset.take(rows))
        return self.training(self.imputations.stacked(dataset, rows))

    def training(self, dataset: Dataset) -> Training:
        columns = compute_columns(_without_rare_levels(dataset).values, self.steps)
        kind = kind_of(dataset.schema.outcome)
        return Training(
            **kind.with_censoring_model(dataset).observed(),
            kind=kind,
            columns=columns,
            features=self.features,
        )


def learn_design(dataset: Dataset, steps: Steps, *, only: Collection[str] | None = None) -> Design:
    """For all of the modelled predictors, or `only` some."""
    dataset = _without_rare_levels(dataset)
    graph = Graph(len(dataset.schema.predictors), dataset.schema.steps)
    columns = compute_columns(dataset.values, graph.steps)
    modelled = [pair for pair in dataset.schema.modelled if only is None or pair[1].name in only]
    clipped = _clipped(graph, columns, dataset, modelled)
    columns = compute_columns(dataset.values, graph.steps) if clipped else columns
    source = {raw: clipped.get(raw, raw) for raw, _ in modelled}
    fills = {
        raw: _typical(*_known(columns[:, source[raw]], dataset), variable)
        for raw, variable in modelled
    }
    imputed = _chain(graph, dataset, source, fills, steps) if steps.imputes_from_others else {}
    features = []
    for raw, variable in modelled:
        x = columns[:, source[raw]]
        missing = dataset.patient[np.isnan(x)]
        enough = len(missing) >= FEWEST_MISSING and count_patients(missing) >= SMALLEST_GROUP
        flagged = steps.imputation == "indicator" and enough
        feature = Feature(
            name=variable.name,
            numeric=variable.kind == "numeric",
            raw=raw,
            columns=(),
            flag=graph.add("missing", [raw]) if flagged else None,
            direction=_DIRECTIONS[steps.monotone.get(variable.name)],
            clipped=clipped.get(raw),
        )
        if feature.numeric:
            filled = imputed.get(raw) or graph.add("fill", [source[raw]], [fills[raw]])
            centre, spread = _scale(*_known(x, dataset), steps.scaling)
            features.append(replace(feature, columns=(filled,), centre=centre, spread=spread))
        else:
            # Where missing has a flag of its own, it is no level at all.
            level = -1.0 if flagged else fills[raw]
            indicators = _indicators(graph, raw, variable, level)
            own = _with_order(graph, indicators, variable, *_known(x, dataset))
            features.append(replace(feature, columns=own))
    design = _with_components(Design(graph.steps, tuple(features)), graph, dataset, steps)
    filled_in = [each.raw for each in features if each.flag is None and each.raw not in imputed]
    return replace(design, marginal=tuple(_level_shares(dataset, filled_in)))


def _level_shares(dataset: Dataset, places: Collection[int]) -> Iterator[LevelShares]:
    """Of the categories, and the columns of 0 and 1, among the raw predictors at these places."""
    for place, variable in enumerate(dataset.schema.predictors):
        if place not in places:
            continue
        seen, rows = _known(dataset.values[:, place], dataset)
        if not (variable.levels or np.isin(seen, (0, 1)).all()):
            continue
        level, count = seen.astype(np.int64), len(variable.levels) or 2
        common = patients_in(level, rows.patient, cells=count) >= SMALLEST_GROUP
        if common.sum() > 1:
            totals = np.bincount(level, rows.counts, count) * common
            yield LevelShares(place=place, shares=totals / totals.sum())


def _clipped(
    graph: Graph, columns: Floats, dataset: Dataset, modelled: Sequence[tuple[int, Variable]]
) -> dict[int, int]:
    """For each number that has far outliers or is computed from one, its winsorised column.

    The limits are the fifth patient's from either end, rounded inwards.
    """
    names, clipped = dataset.schema.names, {}
    sources = column_sources(len(names), dataset.schema.steps)
    for raw, variable in modelled:
        if variable.kind != "numeric" or not any(
            names[at] in dataset.outlying for at in sources[raw]
        ):
            continue
        seen, rows = _known(columns[:, raw], dataset)
        low, high = sorted(reached_by(seen, rows.patient, SMALLEST_GROUP))
        if not 0 < high - low < np.inf:
            low = high = low if low == high else 0.0
        else:
            scale = 10.0 ** (1 - math.floor(math.log10(high - low)))
            low, high = (
                math.ceil(low * scale - 1e-6) / scale,
                math.floor(high * scale + 1e-6) / scale,
            )
        clipped[raw] = graph.add("minimum", [graph.add("maximum", [raw], [low])], [high])
    return clipped


def _without_rare_levels(dataset: Dataset) -> Dataset:
    """The values as recorded, but a level of under five patients is learned as the commonest.

    Its own coefficient would give away their outcome.
    """
    values, surely = dataset.recorded, SMALLEST_GROUP * np.bincount(dataset.patient).max(initial=0)
    for raw, variable in enumerate(dataset.schema.predictors):
        if variable.kind != "categorical":
            continue
        known = np.flatnonzero(~np.isnan(values[:, raw]))
        level = values[known, raw].astype(np.int64)
        rows = np.bincount(level)
        if ((rows > 0) & (rows < surely)).any():
            patients = patients_in(level, dataset.patient[known], cells=len(rows))
            values = values.copy() if values is dataset.values else values
            values[known[patients[level] < SMALLEST_GROUP], raw] = patients.argmax()
    return replace(dataset, values=values)


def _with_components(design: Design, graph: Graph, dataset: Dataset, steps: Steps) -> Design:
    """Each curve's scores in place of its points, and then components in place of everything."""
    for name, times in steps.curves.items():
        training = design.training(dataset)
        basis = of_curve(graph, training, name, times)
        first = training.columns[:, basis.inputs] @ basis.weights[:, 0]
        _, spread = _scale(first, dataset, steps.scaling)
        others = (feature for feature in design.features if feature.name not in times)
        design = Design(graph.steps, (*others, *features_of(basis, spread)), (*design.bases, basis))
    if steps.components is not None:
        basis = of_predictors(graph, design.training(dataset), steps)
        design = Design(graph.steps, tuple(features_of(basis, 1.0)), (*design.bases, basis))
    return design


def _known(x: Floats, dataset: Dataset) -> tuple[Floats, Observations]:
    """The values that are not missing, and their rows."""
    known = ~np.isnan(x)
    return x[known], dataset if known.all() else Observations(**dataset.observed(known))


def _typical(seen: Floats, rows: Observations, variable: Variable) -> float:
    """The median, or the commonest level."""
    if not len(seen):
        return 0.0
    if variable.kind == "numeric":
        return _centiles(seen, rows, [0.5])[0]
    return float(np.bincount(seen.astype(int), rows.weight).argmax())


def _centiles(seen: Floats, rows: Observations, shares: Sequence[float]) -> list[float]:
    """A centile can be one patient's measurement, so it is stored to about a tenth of an SD."""
    found: list[float] = shared_quantiles(seen, rows.patient, shares, weight=rows.weight).tolist()
    if np.ptp(seen) == 0:
        return found
    spread = math.sqrt(mean_and_variance(seen, weight=rows.weight)[1])
    return [round(value, 1 - math.floor(math.log10(spread))) for value in found]


def _scale(seen: Floats, rows: Observations, scaling: str) -> tuple[float, float]:
    if not len(seen) or np.ptp(seen) == 0:
        return float(seen[0]) if len(seen) else 0.0, 1.0
    mean, variance = mean_and_variance(seen, weight=rows.weight)
    # The centre is the mean either way: it changes no fit, and a minimum is one patient's value.
    if scaling == "minmax":
        return float(mean), float(np.ptp(seen))
    # A 0/1 column keeps its scale, so that it is penalised just as yes/no would be.
    two_valued = np.isin(seen, (seen.min(), seen.max())).all()
    return float(mean), float(np.ptp(seen) if two_valued else math.sqrt(variance))


def _indicators(graph: Graph, raw: int, variable: Variable, missing_as: float) -> tuple[int, ...]:
    filled = graph.add("fill", [raw], [missing_as])
    count = len(variable.levels)
    levels = [1] if count == 2 else range(count)
    return tuple(graph.add("equal", [filled], [level]) for level in levels)


def _with_order(
    graph: Graph, indicators: tuple[int, ...], variable: Variable, x: Floats, rows: Observations
) -> tuple[int, ...]:
    """Levels that are whole numbers also enter as one scaled number, so a grade keeps its order.

    Indicators only add noise to a straight line, so they stay where the rows hint at another shape.
    """
    seen = x.astype(int)
    numbered = all(level.removeprefix("-").isdecimal() for level in variable.levels)
    if not numbered or len(np.unique(seen)) < 3:
        return indicators
    scores = np.array([float(level) for level in variable.levels])
    mean, variance = mean_and_variance(scores[seen], weight=rows.weight)
    scaled = (scores - mean) / (math.sqrt(variance) or 1.0)
    trend = graph.add("linear", indicators, [0.0, *scaled.tolist()])
    straight = _departure_from_trend(scaled[seen], rows) > _P_TO_BEND
    return (trend,) if straight else (*indicators, trend)


def _departure_from_trend(scaled: Floats, rows: Observations) -> float:
    """The P value of Pearson's chi-square less Cochran and Armitage's, for standardised scores."""
    row, column = (np.unique(each, return_inverse=True)[1] for each in (scaled, rows.response))
    table = coo_array((rows.counts, (row, column))).toarray()
    levels, classes = table.shape
    if levels < 3 or classes < 2:
        return 1.0
    trend = (np.square(np.unique(scaled) @ table) / table.sum(axis=0)).sum()
    rest = chi2_contingency(table).statistic - trend
    return float(chi2.sf(rest, (levels - 2) * (classes - 1)))


def _chain(
    graph: Graph, dataset: Dataset, source: dict[int, int], fills: dict[int, float], steps: Steps
) -> dict[int, int]:
    """Chained regression for the numbers, without the outcome. Returns each one's filled column.

    Numbers that are complete in training get an equation too, as they may be missing in use.
    """
    current: dict[int, int] = {}
    others: list[int] = []
    modelled = [(raw, variable) for raw, variable in dataset.schema.modelled if raw in fills]
    # Through another's imputed value, a constrained predictor could move risk the wrong way.
    barred = {raw for raw, variable in modelled if variable.name in steps.monotone}
    for raw, variable in modelled:
        if variable.kind == "numeric":
            current[raw] = graph.add("fill", [source[raw]], [fills[raw]])
        else:
            others += _indicators(graph, raw, variable, fills[raw])
    columns = list(compute_columns(dataset.values, graph.steps).T)
    for _ in range(_CHAINED_PASSES):
        for raw in current:
            seen = ~np.isnan(columns[raw])
            inputs = [column for other, column in current.items() if other not in {raw, *barred}]
            inputs += others
            if not inputs or seen.sum() < 2:
                continue
            known = np.column_stack([columns[column][seen] for column in inputs])
            values, rows = _known(columns[source[raw]], dataset)
            guess = graph.add("linear", inputs, _regress(known, values, rows))
            low, high = _centiles(values, rows, [0.025, 0.975])
            guess = graph.add("minimum", [graph.add("maximum", [guess], [low])], [high])
            current[raw] = graph.add("fill", [source[raw], guess])
            for step in graph.steps[len(columns) - graph.variables :]:
                columns.append(apply_step(step, [columns[column] for column in step.inputs]))
    return current


def _regress(x: Floats, y: Floats, rows: Observations) -> list[float]:
    """Intercept and slopes, with a slight ridge so that collinear inputs do no harm."""
    centre, variance = mean_and_variance(x, weight=rows.weight)
    spread, level = np.where(np.ptp(x, axis=0) > 0, np.sqrt(variance), 1.0), rows.mean(y)
    root = np.sqrt(rows.counts)
    scaled = (x - centre) / spread * root[:, None]
    gram = scaled.T @ scaled + np.eye(x.shape[1])
    slopes = np.linalg.solve(gram, scaled.T @ ((y - level) * root)) / spread
    return [float(level - centre @ slopes), *slopes.tolist()]
