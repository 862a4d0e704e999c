"""Which kind an outcome is."""

from riskglass.core.schema import Outcome
from riskglass.outcomes.base import OutcomeKind
from riskglass.outcomes.binary import Binary
from riskglass.outcomes.nominal import Nominal
from riskglass.outcomes.ordinal import Ordinal
from riskglass.outcomes.time_to_event import TimeToEvent


def kind_of(outcome: Outcome) -> OutcomeKind:
    if outcome.follow_up:
        return TimeToEvent(outcome)
    if outcome.binary:
        return Binary(outcome)
    return Ordinal(outcome) if outcome.ordered else Nominal(outcome)
