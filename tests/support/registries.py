"""A registry with a proposal, made without a fit."""

from dataclasses import replace

from support.arrivals import fitted

from riskglass.core.records import Estimate
from riskglass.monitor.history import ChallengerComparison


def challenge(registry, *, better=True):
    """Add a version that won or lost against the served one, and give its number."""
    folder, against = registry.new_folder("versions"), registry.current().number
    card = fitted().card.model_copy(update={"title": f"Version {len(registry.versions()) + 1}"})
    replace(fitted(), card=card).save(folder / "model.riskglass")
    gap = Estimate(estimate=-0.1, low=-0.2, high=-0.01 if better else 0.01)
    contest = ChallengerComparison(
        patients=200,
        events=60,
        served={},
        challenger={},
        differences={"log_loss": gap, "auroc": gap},
        recognised_by="identifier",
    )
    return registry.record_challenger(
        folder, contest, against=against, trained_on=(), test_patients=()
    ).version
