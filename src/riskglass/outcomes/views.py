"""Yes/no questions about an outcome, and what is measured on each."""

from dataclasses import dataclass

import numpy as np

from riskglass.core.observations import HeldOut, Observations
from riskglass.core.records import Estimate, Flags, Floats, Ints
from riskglass.stats import calibration, classification, losses, roc
from riskglass.stats.proportions import UNDETERMINED
from riskglass.stats.uncertainty import Clusters, SurveyDesign


def is_positive(risk: Floats | float, threshold: Floats | float) -> Flags:
    """The threshold rule: a risk that equals the threshold is called positive."""
    return np.asarray(np.greater_equal(risk, threshold))


def ranking_score(risk: Floats, prevalence: Floats) -> Floats:
    """The log likelihood ratio: a risk's log-odds, less those of the sample that it is for.

    It does not depend on how many controls were taken for each case.
    """
    return calibration.log_odds(risk) - calibration.log_odds(prevalence)


def patients_of(observed: Observations) -> Clusters:
    """Whose each entry is, with its sampling weight and its place in a survey's design."""
    stratum, psu, size, survey = observed.stratum, observed.psu, observed.stratum_size, None
    if stratum is not None and psu is not None and size is not None:
        survey = SurveyDesign(stratum, psu, size).take(np.arange(len(psu)))
    if not isinstance(observed, HeldOut):
        return Clusters.of(observed.patient, weight=observed.weight, survey=survey)
    return Clusters.of(
        observed.patient,
        row=observed.row,
        weight=observed.weight,
        inflation=observed.inflation,
        survey=survey,
    )


def varies_within_folds(risk: Floats, fold: Ints) -> bool:
    """Whether any one model gave two different risks. If not, there is no slope to speak of."""
    one_of_each = np.zeros((fold.max() + 1, *risk.shape[1:]))
    one_of_each[fold] = risk
    return bool(np.abs(risk - one_of_each[fold]).max() > 1e-12)


@dataclass(frozen=True)
class BinaryView:
    """One yes/no question about an outcome: who had the `event`, and their `risk` of it.

    ROC curves, calibration, Brier scores and decision curves are all computed on views.
    `level` names the question, and `codes` are the positions of the levels that answer yes.
    `patients` holds each entry's weight in this view, and gives every variance.
    """

    level: str
    codes: tuple[int, ...]
    event: Flags
    risk: Floats
    patients: Clusters

    @property
    def weight(self) -> Floats:
        return self.patients.weight

    @property
    def losses(self) -> dict[str, Floats]:
        """Each entry's `log_loss` and `brier`."""
        given = np.where(self.event, self.risk, 1 - self.risk)
        return {"log_loss": losses.log_losses(given), "brier": np.square(self.event - self.risk)}

    def area(self, fold: Ints) -> roc.Area:
        return roc.area(self.event, self.risk, self.patients, fold=fold)

    def slope(self, fold: Ints) -> Estimate:
        if not varies_within_folds(self.risk, fold):
            return UNDETERMINED
        return calibration.calibration_slope(self.event, self.risk, self.patients)

    def headline(self, fold: Ints) -> dict[str, Estimate]:
        each = self.losses
        return {
            "auroc": roc.area_interval(self.area(fold), self.patients),
            "log_loss": losses.log_loss(each["log_loss"], self.patients),
            "brier": losses.brier(each["brier"], self.patients),
        }

    def measures(self, fold: Ints, called: Ints) -> dict[str, Estimate]:
        """Discrimination and calibration, and how right the `called` levels were."""
        event, risk, patients = self.event, self.risk, self.patients
        return self.headline(fold) | {
            "calibration_intercept": calibration.calibration_intercept(event, risk, patients),
            "calibration_slope": self.slope(fold),
            "observed_over_expected": calibration.observed_over_expected(event, risk, patients),
            **classification.one_class(event, np.isin(called, self.codes), patients),
        }
