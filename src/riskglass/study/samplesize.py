"""Plan a study: how many patients it takes to develop or to validate a risk model."""

import math
from collections.abc import Sequence

import numpy as np

from riskglass.core.errors import InputError
from riskglass.core.messages import joined, setting
from riskglass.core.schema import FollowUp
from riskglass.core.wording import percent
from riskglass.evaluation.sample_size import (
    Requirement,
    SampleSize,
    for_development,
    for_follow_up,
    for_validation,
)
from riskglass.stats.samplesize import (
    Scores,
    beta_scores,
    for_share,
    for_share_above,
    largest_r2,
    largest_r2_of_rate,
    normal_scores,
    r2_from_concordance,
)

RAREST = 1e-6
MOST_PARAMETERS, MOST_CLASSES = 1_000_000, 100
POWER, SHARE_WIDTH = 0.8, 0.1


def _check_range(name: str, value: float | None, low: float, high: float, hint: str = "") -> None:
    if value is not None and not low <= value <= high:
        raise InputError(
            setting(name)
            + f" is {value:g}, but must be from {low:g} to {high:g}"
            + joined([".", hint])
        )


def _given(**options: object) -> list[str]:
    return [setting(name) for name, value in options.items() if value is not None]


def _timing() -> str:
    return setting("rate") + ", " + setting("mean_follow_up") + " and " + setting("horizon")


def _shares(prevalence: float | Sequence[float] | None) -> list[float]:
    if prevalence is None:
        raise InputError(
            "Give " + setting("prevalence") + ", the share of patients with the event. For a time "
            "to an event, give " + _timing() + "."
        )  # fmt: skip
    shares: list[float] = np.atleast_1d(np.asarray(prevalence, dtype=float)).tolist()
    if not 1 <= len(shares) <= MOST_CLASSES:
        raise InputError(
            setting("prevalence")
            + f" takes one share, or one for each of up to {MOST_CLASSES} classes."
        )
    for share in shares:
        if not RAREST <= share <= 1 - RAREST:
            raise InputError(
                setting("prevalence")
                + f" is {share:g}, but must be a share between 0 and 1, and at least one in a "
                "million from each. Write 17% as 0.17."
            )
    if len(shares) == 1:
        return [1 - shares[0], shares[0]]
    if len(shares) == 2:
        raise InputError(
            setting("prevalence")
            + " has two values. For a yes/no outcome give only the share with the event, with a "
            "decimal point, such as 0.17."
        )
    if not math.isclose(sum(shares), 1, abs_tol=0.005 * len(shares)):
        raise InputError(
            "The shares in "
            + setting("prevalence")
            + f" add up to {sum(shares):g}. Give one for every class, so that they add up to 1."
        )
    return [share / sum(shares) for share in shares]


def _checked_parameters(
    parameters: int | None, largest: float, strength: dict[str, float | None]
) -> int:
    """`largest` is the Cox-Snell R-squared of a perfect model."""
    if parameters is None or parameters % 1:
        raise InputError(
            "Give "
            + setting("parameters")
            + " as a whole number: one for each measurement that you will consider, and one for "
            "each level but the first of each category. To plan the validation of an existing "
            "model, add " + setting("validation", True) + "."
        )
    _check_range("parameters", parameters, 1, MOST_PARAMETERS)
    if len(expected := _given(**strength)) > 1:
        raise InputError(joined(expected, " and ") + " say the same thing. Give only one of them.")
    # Close to the largest possible R-squared, the criteria have no solution.
    _check_range("nagelkerke", strength["nagelkerke"], 0.001, 0.9)
    most, hint = round(0.9 * largest, 6), "The limit depends on how common the event is."
    _check_range("cox_snell", strength["cox_snell"], 1e-6, most, hint)
    return int(parameters)


def _development(
    shares: list[float], parameters: int | None, strength: dict[str, float | None]
) -> SampleSize:
    expected = _given(**strength)
    if len(shares) > 2 and expected and strength["nagelkerke"] is None:
        raise InputError(
            expected[0] + " is for a yes/no outcome. Use " + setting("nagelkerke") + ", or neither."
        )
    count = _checked_parameters(parameters, largest_r2(shares), strength)
    return for_development(shares, count, **strength)


def _time_to_event(
    rate: float | None,
    mean_follow_up: float | None,
    horizon: float | None,
    parameters: int | None,
    strength: dict[str, float | None],
) -> SampleSize:
    if rate is None or mean_follow_up is None or horizon is None:
        raise InputError("A time to an event needs all of " + _timing() + ".")
    if not (rate > 0 and RAREST <= rate * mean_follow_up <= 1):
        raise InputError(
            setting("rate") + " times " + setting("mean_follow_up") + " is the share of patients "
            f"with the event, but comes to {rate * mean_follow_up:g}. Give both in one unit of "
            "time. Write 6.5 events per 100 person-years as 0.065."
        )  # fmt: skip
    unit = "Give it in the unit of follow-up."
    _check_range("horizon", horizon, mean_follow_up / 100, mean_follow_up * 10, unit)
    largest = largest_r2_of_rate(rate, mean_follow_up)
    count = _checked_parameters(parameters, largest, strength)
    auroc = strength["auroc"]
    if auroc and r2_from_concordance(auroc, rate * mean_follow_up) > 0.9 * largest:
        raise InputError(setting("auroc") + " is too high for so common an event. Give less.")
    timed = FollowUp(columns=(), horizons=(horizon,))
    return for_follow_up(rate, mean_follow_up, timed, count, **strength)


def _scores(
    shares: list[float], normal: tuple[float, float] | None, beta: tuple[float, float] | None
) -> tuple[Scores, str] | None:
    given = _given(logit_normal=normal, risk_beta=beta)
    if len(given) > 1 or (given and len(shares) > 2):
        raise InputError(
            "Give one of "
            + setting("logit_normal")
            + " and "
            + setting("risk_beta")
            + ", and only for a yes/no outcome."
        )
    if normal is not None:
        _check_range("logit_normal", normal[0], -20, 20, "That is the mean.")
        _check_range("logit_normal", normal[1], 0.01, 20, "That is the standard deviation.")
        words = f"a normal logit of risk (mean {normal[0]:g}, SD {normal[1]:g})"
        return normal_scores(*normal), words
    if beta is not None:
        for shape in beta:
            _check_range("risk_beta", shape, 0.01, 10_000)
        return beta_scores(*beta), f"risks that follow beta({beta[0]:g}, {beta[1]:g})"
    return None


def _for_measure(
    name: str, expected: float, least: float | None, power: float, width: float
) -> tuple[int, str]:
    """How many patients of the measure's own group it takes, and for what."""
    _check_range(name, expected, 0.01, 0.999, "Write 70% as 0.7.")
    if least is None:
        aim = f"know a {name} of {percent(expected, 1)} to within {50 * width:g} points"
        return for_share(expected, width=width), aim
    _check_range(f"min_{name}", least, 0.01, round(expected - 0.001, 6), "Expect more than it.")
    aim = f"show that a {name} of {percent(expected, 1)} is above {percent(least, 1)}"
    return for_share_above(expected, least, power=power), aim


def _accuracy(
    shares: list[float],
    measures: dict[str, tuple[float | None, float | None]],
    power: float | None,
    width: float | None,
) -> SampleSize:
    """`measures` has the expected and the least acceptable sensitivity, and then specificity."""
    if len(shares) > 2:
        raise InputError("A sensitivity is for one class. Give only that class's share.")
    for name, (expected, least) in measures.items():
        if expected is None and least is not None:
            raise InputError(setting(f"min_{name}") + " needs " + setting(name) + " too.")
    tested = [least is not None for expected, least in measures.values() if expected is not None]
    if not tested:
        raise InputError(
            "Give " + setting("sensitivity") + ", " + setting("specificity") + " or both."
        )
    if power is not None and not any(tested):
        raise InputError(
            setting("power") + " needs a minimum, such as " + setting("min_sensitivity") + "."
        )
    if width is not None and all(tested):
        raise InputError(
            setting("share_width") + " is for a measure with no minimum. Leave it out."
        )
    _check_range("power", power, 0.5, 0.999, "Write 80% as 0.8.")
    _check_range("share_width", width, 0.001, 0.5)
    power, width, needs = power or POWER, width or SHARE_WIDTH, []
    groups = zip(measures.items(), shares[::-1], ("with", "without"), strict=True)
    for (name, (expected, least)), share, has in groups:
        if expected is not None:
            count, aim = _for_measure(name, expected, least, power, width)
            aim += f" ({count:,} {has} the event)"
            needs.append(Requirement(aim=aim, patients=math.ceil(count / share - 1e-9)))
    assumed = f"This assumes an event in {percent(shares[1], 1)} of patients and a fixed threshold."
    if any(tested):
        assumed += f" Each test is two-sided at 5%, with {percent(power)} power."
    return SampleSize(
        purpose="accuracy",
        shares=tuple(shares),
        requirements=tuple(needs),
        needed=max(each.patients for each in needs),
        assumptions=assumed,
    )


def sample_size(
    *,
    prevalence: float | Sequence[float] | None = None,
    parameters: int | None = None,
    auroc: float | None = None,
    nagelkerke: float | None = None,
    cox_snell: float | None = None,
    validation: bool = False,
    oe_width: float | None = None,
    slope_width: float | None = None,
    auroc_width: float | None = None,
    logit_normal: tuple[float, float] | None = None,
    risk_beta: tuple[float, float] | None = None,
    rate: float | None = None,
    mean_follow_up: float | None = None,
    horizon: float | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    min_sensitivity: float | None = None,
    min_specificity: float | None = None,
    power: float | None = None,
    share_width: float | None = None,
) -> SampleSize:
    """The patients needed to develop or validate a model.

    Parameters
    ----------
    prevalence : float or list of float
        The share with the event, or in each class.
    parameters : int
        Candidate parameters, for development.
    auroc, nagelkerke, cox_snell : float
        The expected strength: give one. With follow-up, `auroc` is Harrell's C.
    rate, mean_follow_up, horizon : float
        For a time to an event, in place of `prevalence`. Use one unit of time.
    validation : bool
        Plan a validation. It needs `auroc`.
    oe_width, slope_width, auroc_width, share_width : float
        Full widths of the 95% intervals wanted.
    logit_normal, risk_beta : pair of float
        The spread of risks: the logit's mean and SD, or a beta distribution.
    sensitivity, specificity, min_sensitivity, min_specificity, power : float
        For a fixed threshold: the expected shares, the least acceptable, and the power.

    Returns
    -------
    SampleSize
        See `.needed`.

    Examples
    --------
    >>> riskglass.sample_size(prevalence=0.174, parameters=24, cox_snell=0.288).needed
    662
    """
    _check_range("auroc", auroc, 0.51, 0.99)
    strength = {"auroc": auroc, "nagelkerke": nagelkerke, "cox_snell": cox_snell}
    timing = _given(rate=rate, mean_follow_up=mean_follow_up, horizon=horizon)
    widths = {"oe_width": oe_width, "slope_width": slope_width, "auroc_width": auroc_width}
    if of_test := _given(
        sensitivity=sensitivity, specificity=specificity, min_sensitivity=min_sensitivity,
        min_specificity=min_specificity, power=power, share_width=share_width,
    ):  # fmt: skip
        spread = {"logit_normal": logit_normal, "risk_beta": risk_beta}
        of_model = _given(parameters=parameters, validation=validation or None, **strength)
        if of_model := [*of_model, *timing, *_given(**widths, **spread)]:
            raise InputError(
                of_test[0] + " and " + of_model[0] + " plan different studies. Give one."
            )
        measures = {
            "sensitivity": (sensitivity, min_sensitivity),
            "specificity": (specificity, min_specificity),
        }
        return _accuracy(_shares(prevalence), measures, power, share_width)
    if timing and (validation or prevalence is not None):
        raise InputError(
            timing[0] + " is for developing a model of time to an event, with neither "
            + setting("prevalence") + " nor " + setting("validation", True) + ". To plan its "
            "validation, give only the risk by the horizon as the prevalence: censoring then adds "
            "to the need."
        )  # fmt: skip
    if not validation:
        if extra := _given(**widths, logit_normal=logit_normal, risk_beta=risk_beta):
            raise InputError(
                extra[0] + " is for planning a validation. Add " + setting("validation", True) + "."
            )
        if timing:
            return _time_to_event(rate, mean_follow_up, horizon, parameters, strength)
        return _development(_shares(prevalence), parameters, strength)
    shares = _shares(prevalence)
    if extra := _given(parameters=parameters, nagelkerke=nagelkerke, cox_snell=cox_snell):
        raise InputError(
            extra[0]
            + " is for developing a model. Leave it or "
            + setting("validation", True)
            + " out."
        )
    if auroc is None:
        raise InputError(
            "Give "
            + setting("auroc")
            + ": the AUROC (C statistic) that the model had when developed."
        )
    for name, width in widths.items():
        _check_range(name, width, 0.001, 1 if name == "auroc_width" else 2)
    asked = {name: width for name, width in widths.items() if width is not None}
    return for_validation(shares, auroc, scores=_scores(shares, logit_normal, risk_beta), **asked)
