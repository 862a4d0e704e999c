"""Random risk models and patients, built without any training library.

    model = random_model(variables=6, classes=3, forest=True, derived=True)
    values = random_patients(model.variables, 200)

Variables are v0, v1, ...; every third, from v2, is categorical with three levels.
"""

import numpy as np
from support.kinds import kind_with

from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.core.transforms import Graph, compute_columns
from riskglass.model.member import Member
from riskglass.model.parts import LEAF, Curve, Network, Trees
from riskglass.model.riskmodel import Background, Calibrator, RiskModel


def random_schema(variables=6, classes=2):
    predictors = [
        Variable(name=f"v{place}", kind="categorical", levels=("a", "b", "c"))
        if place % 3 == 2
        else Variable(name=f"v{place}", kind="numeric", decimals=2, observed=(-4, 4))
        for place in range(variables)
    ]
    levels = ("no", "yes") if classes == 2 else tuple(f"class{k}" for k in range(classes))
    return Schema(predictors=tuple(predictors), outcome=Outcome(name="event", levels=levels))


def random_patients(schema, rows, *, seed=0, missing=0.1):
    """Coded values, mildly correlated, with a share of the cells missing."""
    rng = np.random.default_rng(seed)
    values = 0.8 * rng.normal(size=(rows, len(schema.predictors))) + rng.normal(0, 0.6, (rows, 1))
    for place, variable in enumerate(schema.predictors):
        if variable.kind == "categorical":
            values[:, place] = rng.integers(len(variable.levels), size=rows)
    return np.where(rng.random(values.shape) < missing, np.nan, values.round(2))


def equal_weights(values):
    return Background(values=values, weights=np.full(len(values), 1 / len(values)))


def random_trees(rng, sample, columns, *, count=10, depth=3, outputs=1, votes=False):
    """Trees that split `columns` at values of `sample`. Each has one path of the full depth.

    With `votes`, the leaves add up to probabilities, as a forest's do.
    """
    nodes, starts = [], []

    def grow(level, spine):
        place = len(nodes)
        if level == depth or (not spine and rng.random() < (0.15 if level < 4 else 0.65)):
            vote = rng.dirichlet(np.full(max(outputs, 2), 0.5))[:outputs] / count
            value = vote if votes else rng.normal(0, count**-0.5, outputs)
            nodes.append((LEAF, 0.0, 0, 0, False, value))
            return place
        nodes.append(None)
        column, side = rng.choice(columns), rng.random() < 0.5
        threshold = np.nan_to_num(sample[rng.integers(len(sample)), column])
        children = grow(level + 1, spine and side), grow(level + 1, spine and not side)
        nodes[place] = (column, threshold, *children, rng.random() < 0.5, np.zeros(outputs))
        return place

    for _ in range(count):
        starts.append(grow(0, True))
    names = ("column", "threshold", "left", "right", "missing_left", "value")
    return Trees(starts=starts, **dict(zip(names, zip(*nodes, strict=True), strict=True)))


def random_curve(rng, column, outputs=1, scale=0.3):
    breaks = np.sort(rng.normal(size=3))
    return Curve(
        column=column,
        breaks=breaks,
        origins=np.append(breaks[0], breaks),
        coefficients=rng.normal(0, scale, (4, 3, outputs)) * np.array([1, 1, 0.1])[:, None],
    )


def random_network(rng, columns, outputs=1):
    shapes = [(len(columns), 5), (5, outputs)]
    return Network(
        columns=columns,
        weights=tuple(rng.normal(0, 0.5, shape) for shape in shapes),
        biases=tuple(rng.normal(0, 0.5, shape[1]) for shape in shapes),
    )


def model_of(schema, *members, steps=(), weights=None, calibrator=None, background=None):
    """A model of these members, equally weighted and uncalibrated unless told otherwise."""
    outputs = len(schema.outcome.risk_levels)
    return RiskModel(
        variables=schema,
        steps=steps,
        members=members,
        weights=np.full(len(members), 1 / len(members)) if weights is None else weights,
        calibrator=calibrator
        or Calibrator(link=kind_with(outputs).link, intercept=np.zeros(outputs)),
        prevalence=np.full(outputs, 1 / max(outputs, 2)),
        background=background,
    )


def _columns(schema, derived, chained):
    """The steps, the columns for trees, and the never-missing columns for curves and networks."""
    variables = len(schema.predictors)
    graph, split = Graph(variables), []
    for place, variable in enumerate(schema.predictors):
        if variable.kind == "categorical":
            split += [graph.add("equal", [place], [level]) for level in (0, 2)]
        else:
            split.append(place)
    if derived:
        product = graph.add("multiply", [0, 1])
        split += [product, graph.add("maximum", [1, 3]), graph.add("less", [product, 2])]
    filled = [graph.add("fill", [column], [0.0]) for column in split]
    if chained:
        guess = graph.add("linear", filled[1:], [0.1] + [0.3] * (len(filled) - 1))
        split[0] = filled[0] = graph.add("fill", [0, guess])
    return graph.steps, split, filled


def random_model(
    *,
    seed=0,
    variables=6,
    classes=2,
    trees=10,
    depth=3,
    forest=False,
    network=False,
    cuts=False,
    derived=False,
    chained=False,
    isotonic=False,
    background=8,
):
    """Curves plus a booster, under a calibrator, with `background` random entries.

    `derived` adds columns of two and three variables (it needs four variables); `chained`
    imputes v0 from all the others.
    """
    rng = np.random.default_rng(seed)
    schema = random_schema(variables, classes)
    outputs = len(schema.outcome.risk_levels)
    steps, split, filled = _columns(schema, derived, chained)
    sample = compute_columns(random_patients(schema, 50, seed=seed), steps)
    shape = {"count": trees, "depth": depth, "outputs": outputs}
    parts = {
        "additive": {"curves": tuple(random_curve(rng, column, outputs) for column in filled)},
        "booster": {"trees": random_trees(rng, sample, split, **shape)},
    }
    if network:
        parts["network"] = {"network": random_network(rng, filled, outputs)}
    members = [
        Member(name=name, intercept=rng.normal(0, 0.3, outputs), **part)
        for name, part in parts.items()
    ]
    for name in ("proportional odds", "another") if cuts else ():
        curves = tuple(random_curve(rng, column, scale=1.0) for column in filled)
        rising, offset = np.sort(rng.normal(0, 2, outputs - 1)), rng.normal(0, 0.3, outputs)
        members.append(
            Member(name=name, intercept=[0.2], curves=curves, cuts=rising, offset=offset)
        )
    if forest:
        votes = random_trees(rng, sample, split, votes=True, **shape)
        zero, offset = np.zeros(outputs), rng.normal(0, 0.3, outputs)
        members.append(
            Member(
                name="forest",
                vote=kind_with(outputs).link,
                intercept=zero,
                trees=votes,
                offset=offset,
            )
        )
    points = np.sort(rng.random((2, 8)), axis=1) if isotonic else None
    entries = random_patients(schema, background, seed=seed + 1000)
    return model_of(
        schema,
        *members,
        steps=steps,
        weights=rng.uniform(0.4, 0.9, len(members)),
        calibrator=Calibrator(
            link=kind_with(outputs).link,
            intercept=rng.normal(0, 0.3, outputs),
            slope=1.2,
            isotonic=points,
        ),
        background=Background(values=entries, weights=rng.dirichlet(np.full(background, 5))),
    )
