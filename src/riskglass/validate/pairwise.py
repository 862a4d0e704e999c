"""Learners against one another on the same held-out patients."""

from collections.abc import Mapping
from itertools import combinations

from riskglass.core.estimate import Estimate
from riskglass.core.heldout import HeldOut
from riskglass.core.records import Record
from riskglass.stats.uncertainty import holm
from riskglass.validate.performance import against_the_rest, compare, patients_of
from riskglass.validate.roccurve import RocCurve, roc_curve


class Pair(Record):
    """The first's AUROC minus the second's. `holm_p` allows for the number of pairs."""

    first: str
    second: str
    difference: Estimate
    delong_p: float
    holm_p: float


class Pairwise(Record):
    """`curves` is empty for a multiclass outcome."""

    pairs: tuple[Pair, ...]
    curves: dict[str, RocCurve]


def pairwise(held_out: Mapping[str, HeldOut]) -> Pairwise:
    names = list(combinations(held_out, 2))
    found = [compare(held_out[first], held_out[second]) for first, second in names]
    adjusted = holm([each.delong_p for each in found])
    pairs = (
        Pair(first=a, second=b, difference=c.differences["auroc"], delong_p=c.delong_p, holm_p=p)
        for (a, b), c, p in zip(names, found, adjusted, strict=True)
    )
    curves = {
        name: roc_curve(*next(against_the_rest(each)), each.fold, patients_of(each))
        for name, each in held_out.items()
        if each.risk.shape[1] == 1
    }
    return Pairwise(pairs=tuple(pairs), curves=curves)
