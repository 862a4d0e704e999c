"""What markers add for held-out patients: the model with them against the model without."""

from dataclasses import replace

from pydantic import Field

from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, Flags, Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.evaluation.curves import Curves, curves
from riskglass.evaluation.decisions import DecisionCurve
from riskglass.evaluation.markers import MarkerTest
from riskglass.evaluation.performance import compare, measure, paired_with
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.views import is_positive
from riskglass.stats.uncertainty import Clusters, Statistic, mean, ratio, share, wald


class Moves(Record):
    """The shares of one outcome group that the markers move across the threshold.

    `net` is the share moved the right way less that moved the wrong way. `up` and `down` are
    withheld if either is of one to four patients.
    """

    up: Estimate | None
    down: Estimate | None
    net: Estimate


class Reclassification(Record):
    """`net` adds the two groups' own: the net reclassification improvement at this threshold."""

    events: Moves
    non_events: Moves
    net: Estimate


class AddedValue(Record):
    """`changes` are with the markers minus without. Net benefit is in true positives per patient.

    Both models are judged at the thresholds that were chosen, in each fold, without the markers,
    so that the choice cannot favour them. `threshold` is their mean.
    The `decision` curve's baseline is the model without the markers.
    """

    markers: tuple[str, ...]
    test: MarkerTest
    threshold: float
    with_markers: dict[str, Estimate]
    without_markers: dict[str, Estimate]
    changes: dict[str, Estimate]
    reclassification: Reclassification
    decision: DecisionCurve
    curves: Curves = Field(exclude=True)


def _interval(found: Statistic, patients: Clusters) -> Estimate:
    return wald(found.value, patients.variance(found.influence))


def _reclassification(
    event: Flags, before: Flags, after: Flags, patients: Clusters
) -> Reclassification:
    def moves(among: Flags, net: Statistic) -> Moves:
        ways = after & ~before, before & ~after
        few = any(0 < patients.count(way & among) < SMALLEST_GROUP for way in ways)
        up, down = (None if few else share(way, among, patients) for way in ways)
        return Moves(up=up, down=down, net=_interval(net, patients))

    rightly = (after * 1.0 - before) * (2.0 * event - 1)
    cases, others = (ratio(rightly * among, among, patients) for among in (event, ~event))
    both = Statistic(cases.value + others.value, cases.influence + others.influence)
    return Reclassification(
        events=moves(event, cases), non_events=moves(~event, others), net=_interval(both, patients)
    )


def added_value(
    full: HeldOut, without: HeldOut, markers: tuple[str, ...], test: MarkerTest, *, seed: int
) -> AddedValue:
    """Both have the same rows in the same folds. Any censoring is weighted as in the `full` one."""
    without = paired_with(full, without)
    threshold = without.threshold
    after = replace(full, threshold=threshold)
    before = replace(after, risk=without.risk, instability=without.instability)
    paired = replace(full, instability=max(full.instability, without.instability))
    view = kind_of(full.outcome).views(paired, full.risk)[0]
    event, patients = view.event, view.patients
    calls = [is_positive(each.risk[:, 0], threshold) for each in (before, after)]
    worth = event - ~event * threshold / (1 - threshold)
    old, new = (mean(positive * worth, patients) for positive in calls)
    drawn = curves(after, baseline=before, seed=seed)
    return AddedValue(
        markers=markers,
        test=test,
        threshold=mean(threshold, patients).value,
        with_markers=measure(after).measures | {"net_benefit": _interval(new, patients)},
        without_markers=measure(before).measures | {"net_benefit": _interval(old, patients)},
        changes=compare(after, before).differences
        | {"net_benefit": _interval(new - old, patients)},
        reclassification=_reclassification(event, calls[0], calls[1], patients),
        decision=drawn.classes[0].decision,
        curves=drawn,
    )
