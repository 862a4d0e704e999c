"""All that is said about a fitted model and its cohort."""

from dataclasses import dataclass
from typing import Any

from riskglass.explain.explanation import Explanation
from riskglass.explain.permutation import Permutation


@dataclass(frozen=True)
class Interpretation:
    """`explanation` covers real patients, so the record itself is not for sharing."""

    explanation: Explanation
    permutation: Permutation
    trusted: bool
    sentences: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        """Aggregated numbers, fit for results.json."""
        return {
            "better_than_chance": self.trusted,
            "sentences": list(self.sentences),
            "permutation": self.permutation.frame().to_dict("records"),
        }
