"""What a registry remembers: versions, decisions, the evidence for them, and monitoring runs."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from riskglass.core.records import Estimate, Record
from riskglass.core.wording import counted, with_interval

Action = Literal[
    "registered", "proposed", "not-better", "promoted", "declined", "rolled-back", "restored"
]
Status = Literal["serving", "retired", "proposed", "superseded", "declined", "not-better"]


class ChallengerComparison(Record):
    """A challenger against the served model, on patients that neither was trained on.

    `differences` are challenger minus served, paired, for `log_loss`, `brier` and `auroc`.
    `events` counts the patients in the rarest class. `recognised_by` says how the served model's
    training patients were told from fresh ones.
    """

    patients: int
    events: int
    served: dict[str, Estimate]
    challenger: dict[str, Estimate]
    differences: dict[str, Estimate]
    recognised_by: Literal["identifier", "values"]

    @property
    def better(self) -> bool:
        """Log loss decides, since it rewards calibration and discrimination together."""
        return self.differences["log_loss"].high < 0

    @property
    def words(self) -> str:
        caution = (
            " With no patient ID, a training patient who came back with new values counts as fresh."
        )
        return (
            f"The challenger {'is' if self.better else 'was not shown to be'} better. On "
            f"{counted(self.patients, 'fresh patient')} ({self.events:,} in the rarest class), "
            f"its log loss differs by {with_interval(self.differences['log_loss'], 3)}, where "
            f"lower is better, and its AUROC by {with_interval(self.differences['auroc'], 3)}."
            f"{caution if self.recognised_by == 'values' else ''}"
        )


class Version(Record):
    """`folder` holds model.riskglass and, for a challenger, its whole run folder.

    A `retired` version was served once. A `superseded` one was proposed, and lapsed unanswered.
    """

    number: int
    at: datetime
    status: Status
    folder: Path
    sha256: str


class Decision(Record):
    """What happened to `version`, while `previous` was being served."""

    number: int
    at: datetime
    action: Action
    version: int
    previous: int | None
    person: str
    reason: str
    contest: ChallengerComparison | None = None


class Check(Record):
    """One monitoring run of `version`. `data` is a hash of the table and the settings."""

    number: int
    at: datetime
    version: int
    data: str
    drifted: bool
    summary: str
    folder: Path
