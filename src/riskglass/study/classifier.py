"""The procedure as a scikit-learn classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from riskglass.cohort.new.patients import match_patients
from riskglass.core.cohort import Dataset
from riskglass.core.records import Floats
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.execution.workers import Workers, default_jobs
from riskglass.read.frames import names_of
from riskglass.read.levels import known_grades
from riskglass.read.tables import read_table
from riskglass.spec.file import make_plan
from riskglass.spec.procedure import Effort
from riskglass.training.procedure import run_procedure
from riskglass.training.schemes import final_split
from riskglass.training.settings import resolve


class RiskClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The search and calibration of `fit`, as a scikit-learn classifier.

    It uses every column, with no guards or validation. Its `fit` takes `groups` (patient IDs)
    and `sample_weight`. `predict` gives the most probable class.

    Parameters
    ----------
    effort, learners, steps, order
        As in `fit`.
    random_state, n_jobs : int
        As in scikit-learn.

    Examples
    --------
    >>> X, y = [[age] for age in range(80)], [0] * 40 + [1] * 40
    >>> riskglass.RiskClassifier(learners=["ridge"]).fit(X, y).predict([[70]]).item()
    1
    """

    def __init__(
        self,
        *,
        effort: Effort = "quick",
        learners: Sequence[str] | None = None,
        steps: dict[str, Any] | None = None,
        order: Sequence[Any] | None = None,
        random_state: Any = 0,
        n_jobs: int = 1,
    ) -> None:
        self.effort = effort
        self.learners = learners
        self.steps = steps
        self.order = order
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Rows with the same value of `groups`, such as a patient ID, stay in one inner fold.

        `sample_weight` holds sampling weights, on any scale. Rows of weight 0 are left out.
        """
        dataset = self._sample(X, y, groups)
        if sample_weight is not None:
            dataset = _weighted(dataset, sample_weight)
        plan = make_plan(
            outcome=dataset.schema.outcome.name,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
            search={"effort": self.effort, "learners": self.learners},
            steps=self.steps,
            weight=None if sample_weight is None else "sample_weight",
        )
        plan = resolve(plan, dataset)
        outer = final_split(dataset, plan.validation, seed=plan.seed)
        jobs = default_jobs() if self.n_jobs == -1 else self.n_jobs
        with Workers(jobs=jobs) as workers:
            searched = run_procedure(dataset, plan, [outer], workers)
        self.model_ = searched.fitted[0].model
        self.failed_ = {candidate.name: failure.reason for candidate, failure in searched.failed}
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        schema = self.model_.variables
        if any(variable.kind == "categorical" for variable in schema.predictors):
            validate_data(self, X, reset=False, skip_check_array=True)
            frame = pd.DataFrame(X).set_axis(schema.names, axis="columns")
            values = match_patients(frame, schema).values
        else:
            values = validate_data(self, X, reset=False, dtype=float, ensure_all_finite="allow-nan")
        places = [schema.outcome.levels.index(str(level)) for level in self.classes_]
        return self.model_.kind.class_risks(self.model_.risk(values))[:, places]

    def predict(self, X: Any) -> NDArray[Any]:
        most_probable = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[most_probable])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _outcome(self, levels: tuple[str, ...]) -> Outcome:
        grades = known_grades(levels, "")
        if self.order is not None:
            listed = [str(level) for level in self.order]
            # A fold of the caller's own may lack a rare class.
            grades = tuple(level for level in listed if level in levels)
            if listed and sorted(grades) != sorted(levels):
                raise ValueError(f"order must list each class of y once: {', '.join(levels)}.")
        return Outcome(name="y", levels=grades or levels, ordered=len(grades or ()) > 2)

    def _sample(self, X: Any, y: Any, groups: Any) -> Dataset:
        if isinstance(X, pd.DataFrame) and not all(dtype.kind in "biuf" for dtype in X.dtypes):
            _, y = validate_data(self, X, y, skip_check_array=True)
            y = column_or_1d(y, warn=True)
            predictors, values = _typed(X)
        else:
            values, y = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan")
            names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(values.shape[1])])
            predictors = tuple(Variable(name=name, kind="numeric") for name in names)
        check_consistent_length(values, y, groups)
        check_classification_targets(y)
        self.classes_, outcome = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has one class only; a risk model needs two or more.")
        if np.bincount(outcome).min() < 2:
            raise ValueError("y has a class with one row only, which cannot be cross-validated.")
        levels = tuple(str(level) for level in self.classes_)
        schema = Schema(predictors=predictors, outcome=self._outcome(levels))
        outcome = np.array([schema.outcome.levels.index(level) for level in levels])[outcome]
        patient = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        return Dataset(
            schema=schema,
            values=values,
            response=outcome.astype(np.int64),
            patient=patient.astype(np.int64),
        )


def _weighted(dataset: Dataset, sample_weight: Any) -> Dataset:
    weight = np.asarray(sample_weight, dtype=float)
    if weight.shape != (len(dataset),) or not (np.isfinite(weight) & (weight >= 0)).all():
        raise ValueError("sample_weight needs one number, zero or more, for each row.")
    kept = weight > 0
    if np.bincount(dataset.response[kept], minlength=dataset.classes).min() < 2:
        raise ValueError("Each class needs two rows whose sample_weight is not zero.")
    return replace(dataset.take(kept), weight=weight[kept] / weight[kept].mean())


def _typed(frame: pd.DataFrame) -> tuple[tuple[Variable, ...], Floats]:
    table = read_table(frame, whole=names_of(frame, source="X"))
    for variable in table.variables.values():
        if variable.kind not in ("numeric", "categorical"):
            raise ValueError(f"Column '{variable.name}' holds {variable.kind}. Drop or encode it.")
    if table.frame.shape != frame.shape:
        raise ValueError("X has a row or a column with nothing in it. Drop it.")
    values = np.column_stack([table.coded(name) for name in table.variables])
    return tuple(table.variables.values()), values
