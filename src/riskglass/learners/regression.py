"""Logistic regression: plain, ridge, lasso, spline, and with backward elimination by Wald tests."""

from collections.abc import Iterable, Sequence

import numpy as np

from riskglass.core.records import Floats
from riskglass.learners.ridge import newton_path
from riskglass.learners.tabulated import tabulated_path
from riskglass.learners.terms import Basis, directions, lines, splines
from riskglass.learners.training import Alternatives, Fitted, Settings, Training
from riskglass.model.member import Member
from riskglass.model.parts import Curve
from riskglass.stats.logistic import backward_wald
from riskglass.stats.uncertainty import Clusters

# Penalties are on the summed log-likelihood, so each is one prior whatever the number of rows.
_RIDGE_PATH = (3000, 1000, 300, 100, 30, 10, 3, 1, 0.1)
# Lasso penalties are in standard errors of a coefficient's score.
_LASSO_PATH = (4, 3, 2.25, 1.7, 1.2, 0.8, 0.4)
# Too slight to move an estimate, yet it keeps coefficients finite when the classes separate.
NO_PENALTY = 1e-4
# Newton's method holds a few copies of the design matrix, and a cell for each pair of coefficients.
MOST_DESIGN_CELLS, _MOST_COEFFICIENTS = 4_000_000, 1000


def fit_logistic(training: Training, settings: Settings, seed: int) -> Fitted:
    return ridge_path(training, lines(training), (NO_PENALTY,), labels=("no penalty",))


def fit_ridge(training: Training, settings: Settings, seed: int) -> Fitted:
    return ridge_path(training, lines(training), penalties_in(settings))


def fit_spline(training: Training, settings: Settings, seed: int) -> Fitted:
    terms = splines(training, knots=settings["knots"], bend=settings["bend"])
    return ridge_path(training, terms, penalties_in(settings, _RIDGE_PATH[:-1]))


def fit_lasso(training: Training, settings: Settings, seed: int) -> Fitted:
    shares = np.bincount(training.response, training.weight) / training.total_weight
    standard_error = float(np.sqrt(training.total_weight * np.mean(shares * (1 - shares))))
    terms, sizes = lines(training), _LASSO_PATH[: settings.get("stages")]
    penalties = _chosen(settings) or tuple(z * standard_error for z in sizes)
    labels = None if _chosen(settings) else tuple(f"penalty {z:g} SE" for z in sizes)
    path = tabulated_path(training, terms, penalties, lasso=True)
    return _fitted(training, terms, list(path), penalties, labels)


def ridge_path(
    training: Training,
    terms: Sequence[Basis],
    penalties: Sequence[float],
    *,
    labels: tuple[str, ...] | None = None,
) -> Fitted:
    """One model per penalty, each started from the last."""
    width = sum(term.width for term in terms)
    if len(training) * width > MOST_DESIGN_CELLS or width * training.outputs > _MOST_COEFFICIENTS:
        path = tabulated_path(training, terms, penalties, lasso=False)
    else:
        design = design_matrix(terms, training.columns)
        path = newton_path(training, design, penalties, directions(terms))
    return _fitted(training, terms, list(path), penalties, labels)


def _fitted(
    training: Training,
    terms: Sequence[Basis],
    path: Sequence[tuple[Floats, Floats]],
    penalties: Sequence[float],
    labels: tuple[str, ...] | None,
) -> Fitted:
    """No library is behind this fit, so its original is the design matrix times the slopes."""
    intercept, slopes = path[-1]
    return Fitted(
        path_stages(terms, path, penalties, labels),
        lambda columns: training.class_risks(design_matrix(terms, columns) @ slopes + intercept),
    )


def _chosen(settings: Settings) -> tuple[float, ...]:
    return () if settings["penalty"] == "path" else (float(settings["penalty"]),)


def penalties_in(settings: Settings, path: Sequence[float] = _RIDGE_PATH) -> Sequence[float]:
    """The ridge penalty that was set, or else the path: whole, or its first so many `stages`."""
    return _chosen(settings) or path[: settings.get("stages")]


def design_matrix(terms: Sequence[Basis], columns: Floats) -> Floats:
    return np.hstack([term.block(columns) for term in terms])


def path_stages(
    terms: Sequence[Basis],
    path: Iterable[tuple[Floats, Floats]],
    penalties: Sequence[float],
    labels: tuple[str, ...] | None,
) -> Alternatives:
    members = []
    for intercept, slopes in path:
        blocks = np.split(slopes, np.cumsum([term.width for term in terms])[:-1])
        curves = [term.curve(b) for term, b in zip(terms, blocks, strict=True) if b.any()]
        # Most stages are thrown away; the one that joins a model is checked there.
        members.append(
            Member.model_construct(name="regression", intercept=intercept, curves=tuple(curves))
        )
    labels = labels or tuple(f"penalty {penalty:g}" for penalty in penalties)
    return Alternatives(labels, tuple(members))


def fit_backward(training: Training, settings: Settings, seed: int) -> Fitted:
    """A predictor's levels and its missing flag stay or go together."""
    inputs = training.inputs()
    groups = [np.flatnonzero(inputs.feature == place) for place in range(len(training.features))]
    selection = backward_wald(
        inputs.plain(training.columns),
        training.response,
        groups,
        Clusters.independent(len(training), weight=training.weight),
        alpha=settings["p_to_stay"],
    )
    kept = inputs.columns[selection.columns]
    intercept, *slopes = selection.fit.coefficients
    curves = [
        Curve.line(int(c), slope) for c, slope in zip(kept, slopes, strict=True) if slope.any()
    ]
    member = Member(name="regression", intercept=intercept, curves=tuple(curves))
    return Fitted(
        Alternatives((f"p to stay {settings['p_to_stay']:g}",), (member,)),
        lambda columns: selection.fit.class_risks(columns[:, kept]),
    )
