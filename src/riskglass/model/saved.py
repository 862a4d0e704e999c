"""What a model file holds: the model, and the card that says what is known of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from riskglass.clinical.changes import modifiable_among
from riskglass.core.errors import InputError
from riskglass.core.files import staged
from riskglass.core.findings import Finding
from riskglass.core.messages import setting
from riskglass.core.records import Estimate, Floats
from riskglass.core.schema import Schema
from riskglass.core.summary import CohortSummary
from riskglass.model.card import ModelCard
from riskglass.model.file import write_model
from riskglass.model.riskmodel import NO_BACKGROUND, Background, RiskModel
from riskglass.outcomes.views import ranking_score

MODEL_FILE = "model.riskglass"
_CHANCE = Finding(
    code="no-better-than-chance",
    severity="serious",
    domain="analysis",
    message="This model did no better than chance on held-out patients, so its risks may be noise.",
    remedy="Do not act on them.",
)


def beats_chance(validated: Mapping[str, Estimate]) -> bool:
    """Whether the 95% interval of the held-out AUROC lies above 0.5."""
    return "auroc" in validated and validated["auroc"].low > 0.5


@dataclass(frozen=True, repr=False, eq=False)
class SavedModel:
    risk_model: RiskModel
    card: ModelCard

    def __repr__(self) -> str:
        outcome = self.schema.outcome
        target = f"{outcome.name} = {outcome.event}" if outcome.event else outcome.name
        return f"<{type(self).__name__} of {target}, from {', '.join(self.predictors)}>"

    @property
    def schema(self) -> Schema:
        return self.risk_model.variables

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns that new patients must have."""
        return tuple(name for name in self.schema.names if name not in self.risk_model.dropped)

    @property
    def modifiable(self) -> tuple[str, ...]:
        """The predictors that a what-if may change. With no background, it can change none."""
        modifiable = modifiable_among(self.schema.predictors) if self.risk_model.background else ()
        return tuple(name for name in self.predictors if name in modifiable)

    @property
    def beats_chance(self) -> bool:
        """Whether held-out patients showed it. If not, no sentence names a predictor.

        A published equation has not been tested here, and is taken at its paper's word.
        """
        return self.card.provenance == "published" or beats_chance(self.card.validated)

    @property
    def cautions(self) -> tuple[Finding, ...]:
        """What goes with every risk that this model gives."""
        only = (f for f in self.card.findings if f.code in ("case-control", "model-scope"))
        return (*(() if self.beats_chance else (_CHANCE,)), *only)

    def require_risks(self) -> None:
        """Refuse what is on the scale of risk, if the model can only rank patients."""
        if self.card.ranking_only:
            raise InputError(
                "This model comes from a case-control sample with no prevalence, so it gives no "
                "risk. Its predictions have a score that ranks patients. For risks, fit it again "
                "with " + setting("prevalence") + ", or validate it on a cohort with "
                + setting("update", "intercept") + "."
            )  # fmt: skip

    def shown(self, risk: Floats) -> Floats:
        """Risks, or log likelihood ratios in their place if the model can only rank patients."""
        prevalence = self.risk_model.prevalence
        if self.card.ranking_only and prevalence is not None:
            return ranking_score(risk, prevalence)
        return risk

    @property
    def shown_threshold(self) -> float | None:
        """On the scale of `shown`."""
        threshold = self.risk_model.threshold
        return None if threshold is None else float(self.shown(np.array([threshold.risk]))[0])

    @property
    def stored_background(self) -> Background:
        if self.risk_model.background is None:
            raise InputError(NO_BACKGROUND)
        return self.risk_model.background

    def require_cohort(self, purpose: str) -> CohortSummary:
        """The cohort behind the model, or a refusal. `purpose` is a noun, such as "Monitoring"."""
        if self.card.cohort is None:
            raise InputError(
                f"{purpose} needs the patients behind a model, and a published equation has none. "
                "First validate it on your own patients and recalibrate it, with "
                + setting("update", "intercept")
                + ". Then use the recalibrated model."
            )
        return self.card.cohort

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the model file."""
        with staged(Path(path), overwrite=overwrite) as draft:
            write_model(self.risk_model, self.card, draft, folder=Path(path).parent)
