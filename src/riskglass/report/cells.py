"""Numbers as table cells, and the names of the measures."""

import math
from collections.abc import Sequence

from riskglass.core.records import Estimate
from riskglass.core.wording import interval_digits, number, percent, with_interval
from riskglass.evaluation.characteristics import NOT_SHOWN, p_value
from riskglass.report.document import Value

# Name -> title, and what it means to a clinician.
MEASURES = {
    "auroc": ("AUROC", "How well patients are ranked: 0.5 is chance, 1 is perfect"),
    "auroc_micro": ("AUROC, micro average", "All classes’ risks ranked together"),
    "auroc_hand_till": ("AUROC, pairs of classes", "Hand and Till’s mean over each pair"),
    "c_index": ("Harrell’s C", "How often the earlier event had the higher risk: 0.5 is chance"),
    "uno_c": ("Uno’s C", "The same, weighted so that it does not depend on censoring"),
    "observed_risk": ("Observed risk", "The cumulative incidence by the horizon"),
    "scaled_brier": ("Scaled Brier score", "0 is no better than the overall risk, 1 is perfect"),
    "brier": ("Brier score", "Mean squared error of the risks: lower is better"),
    "ranked_probability_score": (
        "Ranked probability score",
        "Mean Brier score of each grade or worse, so near misses cost less: lower is better",
    ),
    "log_loss": ("Log loss", "Error that punishes confident mistakes: lower is better"),
    "calibration_slope": ("Calibration slope", "1 is ideal; below 1, risks are too extreme"),
    "calibration_intercept": ("Calibration intercept", "0 is ideal; above 0, risks are too low"),
    "observed_over_expected": ("Observed/expected", "1 is ideal; above 1, risks are too low"),
    "sensitivity": ("Sensitivity", "Of patients with the outcome, the share called positive"),
    "specificity": ("Specificity", "Of patients without it, the share called negative"),
    "ppv": ("Positive predictive value", "Of those called positive, the share with the outcome"),
    "npv": ("Negative predictive value", "Of those called negative, the share without it"),
    "accuracy": ("Accuracy", "The share called rightly; it depends on how common each class is"),
    "balanced_accuracy": ("Balanced accuracy", "Accuracy with every class counted equally"),
    "f1": ("F1 score", "Harmonic mean of sensitivity and positive predictive value"),
    "mcc": ("Matthews correlation", "Between calls and outcomes: 0 is chance, 1 is perfect"),
    "youden": ("Youden index", "Sensitivity plus specificity minus 1"),
    "kappa": ("Cohen’s kappa", "Agreement beyond chance: 0 is none, 1 is perfect"),
    "weighted_kappa": ("Weighted kappa", "The same, with near misses counting less (quadratic)"),
}
SHARES = (
    "observed_risk",
    "sensitivity",
    "specificity",
    "ppv",
    "npv",
    "accuracy",
    "balanced_accuracy",
)


def share_with_interval(value: Estimate, digits: int = 0) -> str:
    """A share and its 95% interval.

    >>> share_with_interval(Estimate(estimate=0.7, low=0.641, high=0.759))
    '70% (64% to 76%)'
    """
    if math.isnan(value.estimate):
        return "n/a"
    digits = interval_digits(value, digits, scale=100)
    low, high = percent(value.low, digits), percent(value.high, digits)
    return f"{percent(value.estimate, digits)} ({low} to {high})"


def interval(value: Estimate, digits: int = 2) -> Value:
    return Value(with_interval(value, digits), value)


def measured(name: str, value: Estimate | None, *, fine: bool = False) -> Value | str:
    """A named measure in its usual form; `fine` gives AUROCs and shares one more decimal."""
    if value is None:
        return NOT_SHOWN
    if name in SHARES:
        return Value(share_with_interval(value, int(fine)), value)
    return interval(value, digits_of(name, fine=fine))


def measured_alike(name: str, values: Sequence[Estimate | None]) -> list[Value | str]:
    """A column of one measure, all with the decimals that its narrowest interval needs."""
    known = [value for value in values if value]
    if name in SHARES:
        fine = any(interval_digits(value, 0, scale=100) for value in known)
        return [measured(name, value, fine=fine) for value in values]
    digits = max((interval_digits(value, digits_of(name)) for value in known), default=0)
    return [interval(value, digits) if value else NOT_SHOWN for value in values]


def digits_of(name: str, *, fine: bool = False) -> int:
    losses = ("brier", "log_loss", "ranked_probability_score")
    return 3 if name in losses or (fine and name.startswith("auroc")) else 2


def plain(value: float | Estimate, digits: int = 2) -> Value:
    """A number. An estimate's interval goes only to the CSV file."""
    return Value(number(value.estimate if isinstance(value, Estimate) else value, digits), value)


def share(value: float | Estimate, digits: int = 0) -> Value:
    """A percentage. An estimate's interval goes only to the CSV file."""
    return Value(percent(value.estimate if isinstance(value, Estimate) else value, digits), value)


def probability(p: float) -> Value:
    return Value(p_value(p), p)


def p_stated(p: float) -> str:
    """A p-value for a sentence.

    >>> p_stated(0.0432), p_stated(1e-9)
    ('P = 0.043', 'P < 0.001')
    """
    if math.isnan(p):
        return "P not estimable"
    shown = p_value(p)
    return f"P {shown[0]} {shown[1:]}" if shown[0] in "<>" else f"P = {shown}"
