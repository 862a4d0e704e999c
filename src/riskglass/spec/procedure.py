"""[search], [steps], [threshold] and [validation]: how the model is made and judged."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from riskglass.spec.section import StudySection

Effort = Literal["quick", "standard", "thorough"]
Imputation = Literal["indicator", "median", "chained", "multiple", "complete"]
Metric = Literal["log_loss", "brier", "auroc"]
SelectionMetric = Literal[Metric, "accuracy"]
Setting = bool | int | float | str
Share = Annotated[float, Field(gt=0, lt=1)]


class Search(StudySection):
    """Which candidates are tried, and how they are combined.

    `grids` maps a learner to the values to try for each of its settings; it replaces that
    learner's usual candidates. `finished` is written by a run that its time budget cut short:
    fitting again then tries exactly those candidates, whatever the clock says.
    """

    effort: Effort = "standard"
    learners: tuple[str, ...] | None = Field(default=None, min_length=1)
    grids: dict[str, dict[str, Annotated[tuple[Setting, ...], Field(min_length=1)]]] = {}
    trials: int | None = Field(default=None, ge=0)
    metric: Metric = "log_loss"
    ensemble: Literal["stack", "greedy", "best", "simplest"] | None = None
    margin: float | None = Field(default=None, ge=0)
    time_budget: PositiveFloat | None = None
    finished: tuple[str, ...] | None = Field(default=None, min_length=1)

    @property
    def against_a_race(self) -> set[str]:
        """The settings that ask for every candidate to be fitted, or for a short search."""
        against = {
            "learners": self.learners,
            "effort": self.effort == "quick",
            "ensemble": self.ensemble == "simplest",
            "time_budget": self.time_budget,
            "finished": self.finished,
        }
        return {name for name, given in against.items() if given}

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.ensemble == "stack" and self.metric == "auroc":
            raise ValueError('stacking cannot maximise AUROC; set ensemble = "greedy"')
        if self.margin is not None and self.ensemble != "simplest":
            raise ValueError('margin applies only to ensemble = "simplest"')
        return self


class Steps(StudySection):
    """What is learned before and after the learners. Each is learned afresh in every fold.

    `selector` is the learner that ranks predictors, or "own" for each learner to rank its own.
    `ranking` is by shuffling each predictor, or by the learner's built-in importance.
    `selection_metric` judges a set of predictors, in place of the search's metric.
    `blocks` are the groups of predictors that three-round selection first treats separately. Each
    round tries "all" `subsets` of its last ten, or only the "nested" ones that elimination passes.
    `outliers` removes training rows with a number so many standard deviations from its mean.
    `curves` maps a curve's name to its columns and their times, for functional PCA. `components`
    is the number of principal components or, below 1, their share of the variance. More are
    kept if they carry under `min_variance`. A "correlation" `pca` first standardises every column.
    `variance_filter` is the share of training rows to remove, and `kmeans_filter` that to retain.
    """

    imputation: Imputation = "indicator"
    scaling: Literal["standard", "minmax"] = "standard"
    selection: Literal["none", "rfe", "three_round"] = "none"
    selector: str = "ridge"
    ranking: Literal["permutation", "built_in"] = "permutation"
    selection_metric: SelectionMetric | None = None
    blocks: dict[str, tuple[str, ...]] = {}
    subsets: Literal["all", "nested"] = "all"
    max_predictors: PositiveInt | None = None
    monotone: dict[str, Literal["increasing", "decreasing"]] = {}
    outliers: float | None = Field(default=None, ge=2)
    curves: dict[str, Annotated[dict[str, float], Field(min_length=3)]] = {}
    components: PositiveInt | Share | None = None
    min_variance: Share | None = None
    pca: Literal["covariance", "correlation"] = "covariance"
    variance_filter: float | None = Field(default=None, gt=0, le=0.5)
    kmeans_filter: Share | None = None
    undersample: bool = False
    calibration: Literal["platt", "isotonic", "none"] = "platt"

    @property
    def imputes_from_others(self) -> bool:
        """Whether a new patient's missing number is worked out from the other predictors."""
        return self.imputation in ("chained", "multiple")

    @property
    def selects(self) -> bool:
        return self.selection != "none" or self.max_predictors is not None

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.blocks and self.selection != "three_round":
            raise ValueError('blocks apply only to selection = "three_round"')
        if self.subsets != "all" and self.selection != "three_round":
            raise ValueError('subsets apply only to selection = "three_round"')
        if self.selection_metric and self.selection == "none":
            raise ValueError("a selection_metric needs a selection")
        if self.ranking != "permutation" and not self.selects:
            raise ValueError("a ranking needs a selection or max_predictors")
        if self.selector != "ridge" and not self.selects:
            raise ValueError("a selector needs a selection or max_predictors")
        return self

    @model_validator(mode="after")
    def _components_agree(self) -> Self:
        by_name = self.selects or self.monotone or self.outliers or self.imputation == "complete"
        if by_name and (self.curves or self.components):
            raise ValueError(
                "components and curves replace the predictors, so they cannot be combined with "
                'selection, max_predictors, monotone, outliers or imputation = "complete"'
            )
        if (self.min_variance or self.pca != "covariance") and not self.components:
            raise ValueError("pca and min_variance apply only to components")
        for name, times in self.curves.items():
            if len(set(times.values())) < len(times):
                raise ValueError(f"two points of the curve '{name}' have the same time")
        if self.kmeans_filter and self.calibration == "none":
            raise ValueError("kmeans_filter makes risks too extreme, so it needs a calibration")
        return self


class Simpler(StudySection):
    """Whether a run also makes an `equation` and a `points` score, and how long they may be.

    `max_predictors` and `max_terms` are the equation's. An item of the score is one predictor.
    """

    equation: bool = True
    points: bool = True
    max_predictors: int = Field(default=12, ge=1, le=30)
    max_terms: int = Field(default=30, ge=5, le=100)
    max_items: int = Field(default=8, ge=1, le=30)


class ThresholdRule(StudySection):
    """How the risk at which a patient is called positive is chosen.

    `value` is the risk itself for "fixed", the target for "sensitivity", and for "cost_ratio"
    the number of false alarms that one missed case is worth.
    """

    rule: Literal["prevalence", "youden", "sensitivity", "cost_ratio", "fixed"] = "prevalence"
    value: PositiveFloat | None = None

    @model_validator(mode="after")
    def _has_its_value(self) -> Self:
        if self.rule in ("prevalence", "youden"):
            if self.value is not None:
                raise ValueError(f'rule "{self.rule}" takes no value')
        elif self.value is None:
            raise ValueError(f'rule "{self.rule}" needs a value')
        elif self.rule != "cost_ratio" and self.value >= 1:
            raise ValueError(f'rule "{self.rule}" needs a value between 0 and 1, such as 0.2')
        return self


class ValidationSettings(StudySection):
    """How performance is estimated. Counts that are left out are fitted to the table's size.

    `repeats` counts rounds of nested folds, hold-outs or bootstrap resamples.
    `holdout` is the share of patients held out, at random or as the latest in time.
    `tuning` is how the procedure makes its choices: on inner "folds", on one "split", or on one
    split after a "race" of the candidates on subsamples.
    `instability` counts the rebuilds for the instability plots; with 0 there are none, and no
    learning curve.
    """

    scheme: Literal["nested", "holdout", "bootstrap", "site", "time"] = "nested"
    folds: int = Field(default=5, ge=3, le=10)
    repeats: int | None = Field(default=None, ge=1, le=1000)
    holdout: Share | None = None
    tuning: Literal["folds", "split", "race"] | None = None
    instability: int | None = Field(default=None, ge=0, le=1000)

    @property
    def holds_out_once(self) -> bool:
        return self.scheme in ("holdout", "time") and self.repeats in (None, 1)

    @property
    def splits(self) -> bool:
        return self.tuning in ("split", "race")

    @property
    def tunes_on_holdout(self) -> bool:
        """Whether the held-out rows can be the final model's tuning set: as many, as random."""
        return self.splits and self.scheme == "holdout" and (self.holdout or 0) >= 1 / self.folds

    def is_like(self, other: "ValidationSettings") -> bool:
        """Whether both hold out, and tune on, the same rows."""
        return (
            self.splits == other.splits
            and self.model_copy(update={"tuning": other.tuning}) == other
        )

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.holdout is not None and self.scheme not in ("holdout", "time"):
            raise ValueError('holdout applies only to the schemes "holdout" and "time"')
        if self.repeats not in (None, 1) and self.scheme in ("site", "time"):
            raise ValueError(f'scheme "{self.scheme}" cannot be repeated')
        if self.splits and not self.holds_out_once:
            raise ValueError(
                f'tuning = "{self.tuning}" needs the scheme "holdout" or "time", without repeats'
            )
        return self
