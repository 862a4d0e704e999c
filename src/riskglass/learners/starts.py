"""Where boosting starts: from the prevalence, or from a regression that it then corrects."""

from riskglass.learners.regression import ridge_path
from riskglass.learners.terms import lines, splines
from riskglass.learners.training import Training
from riskglass.model.member import Member

# Firm enough that the start underfits: boosting can add to it but hardly take away.
_PENALTY = 30.0


def starting_point(training: Training, start: str) -> Member:
    if start == "prevalence":
        return Member(name="booster", intercept=training.prior)
    if start not in ("linear", "spline"):
        raise ValueError(f"start must be 'prevalence', 'linear' or 'spline', not '{start}'")
    terms = lines(training) if start == "linear" else splines(training, knots=6, bend=0.3)
    return ridge_path(training, terms, (_PENALTY,)).stages.member(0)
