"""A fitted model as users hold it: tables in, risks and explanations out."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from riskglass.bundle.card import ModelCard
from riskglass.bundle.modelfile import read_model, write_model
from riskglass.core.errors import InputError
from riskglass.core.files import staged
from riskglass.core.findings import Finding
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Floats
from riskglass.core.schema import Schema
from riskglass.core.settings.reading import Reading
from riskglass.explain.explanation import Explanation, Scale
from riskglass.explain.shapley import shapley_values
from riskglass.model.riskmodel import Background, RiskModel
from riskglass.read.patients import Patients, match_patients
from riskglass.read.sources import Source
from riskglass.read.tables import read_cells

AS_FOUND = Reading()
MODEL_FILE = "model.riskglass"


class RiskglassWarning(UserWarning):
    """Some rows had a value that the model could not take as it was."""


@dataclass(frozen=True)
class Predictions:
    """`table` has one row per input row, in order. `findings` count what was flagged."""

    table: pd.DataFrame
    findings: tuple[Finding, ...]

    def _repr_html_(self) -> str:
        return str(self.table.to_html(max_rows=20))


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """Methods take a DataFrame or the path of a table, and match its columns by name."""

    risk_model: RiskModel
    card: ModelCard

    def __repr__(self) -> str:
        outcome = self.schema.outcome
        target = f"{outcome.name} = {outcome.event}" if outcome.binary else outcome.name
        return f"<{type(self).__name__} of {target}, from {', '.join(self.predictors)}>"

    @property
    def schema(self) -> Schema:
        return self.risk_model.variables

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns that new patients must have."""
        return tuple(name for name in self.schema.names if name not in self.risk_model.dropped)

    def risk(self, data: Source, *, reading: Reading = AS_FOUND) -> pd.Series | pd.DataFrame:
        """The event's risk from 0 to 1, or a column risk_<level> per level of a multiclass outcome.

        Warns when a row has an unseen level or an unusable value; `predict` says which rows.
        """
        risks = self._risks(self.patients(data, reading=reading, warn=True).values, data)
        return risks["risk"] if self.schema.outcome.binary else risks

    def predict(self, data: Source, *, reading: Reading = AS_FOUND) -> Predictions:
        """Risks, the decision with its threshold, and a flag on each row that needs a look."""
        patients = self.patients(data, reading=reading)
        table = self._risks(patients.values, data)
        risk, threshold = table.to_numpy(), self.risk_model.threshold
        if threshold is None:
            table["most_probable"] = np.array(self.schema.outcome.levels)[risk.argmax(axis=1)]
        else:
            table["threshold"] = threshold.risk
            table["at_or_above_threshold"] = np.where(risk[:, 0] >= threshold.risk, "yes", "no")
        table["flags"] = patients.flags
        identifier = self.card.identifier
        if identifier in patients.table.variables and identifier not in table:
            table.insert(0, identifier, read_cells(data, reading=reading)[identifier].to_numpy())
        return Predictions(table, patients.findings)

    def explain(
        self,
        data: Source,
        background: Source | None = None,
        *,
        scale: Scale = "risk",
        reading: Reading = AS_FOUND,
        jobs: int | None = None,
        progress: Progress = silent,
    ) -> Explanation:
        """Each predictor's share of each patient's risk; `.values` is rows by predictors.

        Every row of `background` is used. Without one, patients are compared with the
        composites stored in the model.
        """
        return shapley_values(
            self.risk_model,
            self.patients(data, reading=reading, warn=True).values,
            background=None if background is None else self.background_of(background, reading),
            scale=scale,
            jobs=jobs,
            progress=progress,
        )

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        with staged(Path(path), overwrite=overwrite) as draft:
            write_model(self.risk_model, self.card, draft, folder=Path(path).parent)

    def patients(
        self,
        data: Source,
        *,
        reading: Reading = AS_FOUND,
        rename: dict[str, str] | None = None,
        warn: bool = False,
    ) -> Patients:
        """A table's rows, coded as `risk_model` takes them."""
        needed = [self.schema.names.index(name) for name in self.predictors]
        asked = Schema(
            predictors=tuple(self.schema.predictors[place] for place in needed),
            outcome=self.schema.outcome,
        )
        patients = match_patients(data, asked, reading=reading, rename=rename or {})
        for finding in patients.findings:
            if warn and finding.severity != "note":
                warnings.warn(finding.message, RiskglassWarning, stacklevel=3)
        values = np.full((len(patients.values), len(self.schema.names)), np.nan)
        values[:, needed] = patients.values
        return replace(patients, values=values)

    def background_of(self, data: Source, reading: Reading = AS_FOUND) -> Background:
        values = self.patients(data, reading=reading, warn=True).values
        if not len(values):
            raise InputError("The background has no rows.")
        return Background(values=values, weights=np.full(len(values), 1 / len(values)))

    def _risks(self, values: Floats, data: Source) -> pd.DataFrame:
        outcome = self.schema.outcome
        names = ["risk"] if outcome.binary else [f"risk_{level}" for level in outcome.levels]
        index = data.index if isinstance(data, pd.DataFrame) else None
        return pd.DataFrame(self.risk_model.risk(values), columns=names, index=index)


def load(path: str | Path, *, trust: bool = False) -> Model:
    """Open a model.riskglass file, or the one in a run folder.

    A model from H2O AutoML or auto-sklearn can run code as it opens, so it needs `trust`.
    """
    path = Path(path)
    return Model(*read_model(path / MODEL_FILE if path.is_dir() else path, trust=trust))
