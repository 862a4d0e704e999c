"""Several models' explanations of the same patients, in aggregate."""

from collections.abc import Mapping

import numpy as np

from riskglass.core.records import Record
from riskglass.explain.explanation import Explanation


class Leaders(Record):
    """`importance` gives each model's mean absolute contribution to risk, by predictor.

    `agreement` is the correlation of each model's contributions with the first model's, over
    all the patients and predictors.
    """

    patients: int
    importance: dict[str, dict[str, float]]
    agreement: dict[str, float]

    @property
    def predictors(self) -> list[str]:
        """Most important first, on average."""
        models = list(self.importance.values())
        return sorted(models[0], key=lambda name: -sum(each[name] for each in models))


def side_by_side(explained: Mapping[str, Explanation]) -> Leaders:
    first = next(iter(explained.values()))
    importance = {
        name: dict(zip(first.schema.names, each.importance.mean(axis=1).tolist(), strict=True))
        for name, each in explained.items()
    }
    with np.errstate(invalid="ignore", divide="ignore"):
        agreement = np.corrcoef([each.contributions.ravel() for each in explained.values()])
    return Leaders(
        patients=len(first.patients),
        importance=importance,
        agreement=dict(zip(explained, np.atleast_2d(agreement)[0].tolist(), strict=True)),
    )
