"""The scaled features and the risk score (RMRS) of Shin, Shim and Oh.

Each factor is put through an Elliott sigmoid that is 0.5 at its MetS cut-off. The features are
those of PLoS ONE 2023;18:e0286635, and the score that of PeerJ Comput Sci 2024;10:e2015.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

from riskglass.clinical.definition import Definition
from riskglass.clinical.formula import Column, Operand, maximum, minimum, total
from riskglass.clinical.mets import COMPONENTS
from riskglass.clinical.patient import Patient

Waists = tuple[float, float]
WAISTS: dict[str, Waists] = {"": (90, 85), "_us": (102, 88)}
_PRESSURE_SCALE = 0.1 * (130 - 85)
# The published map is safe up to this BP + WC, and at risk above this BP × WC.
SAFETY_SUM, RISK_PRODUCT = 0.66, 0.31
ZONES = ("safety", "warning", "risk")


def _scaled(excess: Column, scale: Operand) -> Column:
    z = excess / scale
    return 0.5 + 0.5 * z / (1 + abs(z))


def _unscaled(scaled: float) -> float:
    centred = 2 * scaled - 1
    return centred / (1 - abs(centred))


def waist_at(wc: float, cut_off: float) -> float:
    """The waist in cm that has this WC.

    >>> round(waist_at(0.66, 85))
    89
    """
    return cut_off * (1 + 0.1 * _unscaled(wc))


def pressures_at(bp: float) -> tuple[float, float]:
    """The systolic and the diastolic pressure, either of which gives this BP."""
    return 130 + _PRESSURE_SCALE * _unscaled(bp), 85 + _PRESSURE_SCALE * _unscaled(bp)


def _waist(waists: Waists, p: Patient) -> Column:
    cut_off = p.by_sex(men=waists[0], women=waists[1])
    return _scaled(p.measure("waist", "cm") - cut_off, 0.1 * cut_off)


def _pressure(p: Patient) -> Column:
    return maximum(
        _scaled(p.measure("sbp", "mmHg") - 130, _PRESSURE_SCALE),
        _scaled(p.measure("dbp", "mmHg") - 85, _PRESSURE_SCALE),
    )


def _combined(join: Callable[[Column, Column], Column], waists: Waists, p: Patient) -> Column:
    return join(_pressure(p), _waist(waists, p))


def _zone(waists: Waists, p: Patient) -> Column:
    pressure, waist = _pressure(p), _waist(waists, p)
    return (pressure + waist > SAFETY_SUM).number + (pressure * waist > RISK_PRODUCT).number


def _area(a: Column, b: Column, c: Column) -> Column:
    return a * b + b * c + a * c


def _triple_score(a: Column, b: Column, c: Column) -> Column:
    area, inner = _area(a, b, c), _area(minimum(a, 0.5), minimum(b, 0.5), minimum(c, 0.5))
    all_abnormal = (minimum(minimum(a, b), c) >= 0.5).certain
    return 0.5 * (area / (0.75 + area - inner) + all_abnormal * (area - inner) / 2.25)


def _rmrs(waists: Waists, p: Patient) -> Column:
    hdl_cut_off = p.by_sex(men=40, women=50)
    factors = (
        _waist(waists, p),
        _pressure(p),
        _scaled(p.measure("glucose", "mg/dL") - 100, 10),
        _scaled(p.measure("triglycerides", "mg/dL") - 150, 15),
        _scaled(hdl_cut_off - p.measure("hdl", "mg/dL"), 0.1 * hdl_cut_off),
    )
    return (total(_triple_score(*triple) for triple in combinations(factors, 3)) / 10) ** 0.5


def _with_waists(suffix: str, waists: Waists) -> Iterator[Definition]:
    both = COMPONENTS[:4]
    features = (
        ("wc", "Scaled waist, WC", _waist, COMPONENTS[:2]),
        ("bpwc_add", "BP + WC", partial(_combined, Column.__add__), both),
        ("bpwc_mul", "BP × WC", partial(_combined, Column.__mul__), both),
        ("bpwc_dif", "BP − WC", partial(_combined, Column.__sub__), both),
        ("rmrs", "MetS risk score, RMRS", _rmrs, COMPONENTS),
    )
    for name, title, formula, needs in features:
        titled = f"{title} (waist {waists[0]}/{waists[1]} cm)"
        yield Definition(name + suffix, titled, partial(formula, waists), needs, for_adults=True)
    title = f"Zone of the published risk map (waist {waists[0]}/{waists[1]} cm)"
    yield Definition(
        f"riskmap_zone{suffix}", title, partial(_zone, waists), both, levels=ZONES, for_adults=True
    )


DEFINITIONS = (
    Definition("bp", "Scaled blood pressure, BP", _pressure, ("sbp", "dbp"), for_adults=True),
    *(each for suffix, waists in WAISTS.items() for each in _with_waists(suffix, waists)),
)
