"""Plan a study: how many patients it takes to develop or to validate a risk model."""

import math
from collections.abc import Sequence

import numpy as np

from riskglass.core.errors import InputError
from riskglass.core.messages import joined, setting
from riskglass.evaluation.sample_size import SampleSize, for_development, for_validation
from riskglass.stats.samplesize import Scores, beta_scores, largest_r2, normal_scores

RAREST = 1e-6
MOST_PARAMETERS, MOST_CLASSES = 1_000_000, 100


def _check_range(name: str, value: float | None, low: float, high: float, hint: str = "") -> None:
    if value is not None and not low <= value <= high:
        raise InputError(
            setting(name)
            + f" is {value:g}, but must be from {low:g} to {high:g}"
            + joined([".", hint])
        )


def _given(**options: object) -> list[str]:
    return [setting(name) for name, value in options.items() if value is not None]


def _shares(prevalence: float | Sequence[float]) -> list[float]:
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


def _development(
    shares: list[float],
    parameters: int | None,
    auroc: float | None,
    nagelkerke: float | None,
    cox_snell: float | None,
) -> SampleSize:
    if parameters is None or parameters % 1:
        raise InputError(
            "Give "
            + setting("parameters")
            + " as a whole number: one for each measurement that you will consider, and one for "
            "each level but the first of each category. To plan the validation of an existing "
            "model, add " + setting("validation", True) + "."
        )
    _check_range("parameters", parameters, 1, MOST_PARAMETERS)
    expected = _given(auroc=auroc, nagelkerke=nagelkerke, cox_snell=cox_snell)
    if len(expected) > 1:
        raise InputError(joined(expected, " and ") + " say the same thing. Give only one of them.")
    if len(shares) > 2 and expected and nagelkerke is None:
        raise InputError(
            expected[0] + " is for a yes/no outcome. Use " + setting("nagelkerke") + ", or neither."
        )
    # Close to the largest possible R-squared, the criteria have no solution.
    _check_range("nagelkerke", nagelkerke, 0.001, 0.9)
    most = round(0.9 * largest_r2(shares), 6)
    _check_range("cox_snell", cox_snell, 1e-6, most, "The limit depends on the prevalence.")
    return for_development(
        shares, int(parameters), auroc=auroc, nagelkerke=nagelkerke, cox_snell=cox_snell
    )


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


def sample_size(
    *,
    prevalence: float | Sequence[float],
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
) -> SampleSize:
    """The patients needed to develop a model or, with `validation`, to test an existing one.

    `prevalence` is the share with the event, or the share of each of three or more classes.
    Development needs `parameters`, and takes one of `auroc`, `nagelkerke` and `cox_snell` as
    the expected strength. Validation needs `auroc`, and takes the full widths of the 95%
    intervals wanted, and the spread of risks as `logit_normal` (mean, SD) or `risk_beta`.

    >>> sample_size(prevalence=0.174, parameters=24, cox_snell=0.288).needed
    662
    """
    shares = _shares(prevalence)
    _check_range("auroc", auroc, 0.51, 0.99)
    widths = {"oe_width": oe_width, "slope_width": slope_width, "auroc_width": auroc_width}
    if not validation:
        if extra := _given(**widths, logit_normal=logit_normal, risk_beta=risk_beta):
            raise InputError(
                extra[0] + " is for planning a validation. Add " + setting("validation", True) + "."
            )
        return _development(shares, parameters, auroc, nagelkerke, cox_snell)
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
