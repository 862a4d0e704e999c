"""A fitted model as users hold it: tables in, risks and explanations out."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from riskglass.cohort.new.carried import beside
from riskglass.cohort.new.gate import CheckedPatients
from riskglass.cohort.new.patients import NO_RISK, NewPatients, scorable
from riskglass.cohort.new.settings import Patients, as_table, in_trained_shape, is_one_patient
from riskglass.core.errors import InputError
from riskglass.core.findings import Finding
from riskglass.core.messages import renamed
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.wording import counted
from riskglass.explain.lime import DRAWS, Lime, lime
from riskglass.model.file import read_model
from riskglass.model.riskmodel import BATCH, Background
from riskglass.model.saved import MODEL_FILE, SavedModel
from riskglass.model.threads import default_threads
from riskglass.read.batches import ReadMode
from riskglass.read.cells import RawTable
from riskglass.read.sources import Source, open_table
from riskglass.spec.data import AS_FOUND, Map, Reading
from riskglass.spec.explain import Grouping

# Each method imports what only it needs, so that a prediction starts quickly.
if TYPE_CHECKING:
    from riskglass.evaluation.recalibration import Method
    from riskglass.explain.dependence import Dependence, Surface
    from riskglass.explain.explanation import Explanation, Scale
    from riskglass.explain.importance import Permutation
    from riskglass.study.monitor import Monitoring
    from riskglass.study.validate import Validation


class RiskglassWarning(UserWarning):
    """A patient has an odd value, or the model has a caution."""


@dataclass(frozen=True)
class PredictionTable:
    """`table` has one row per input row, in order. `findings` count what was flagged."""

    table: pd.DataFrame
    findings: tuple[Finding, ...]

    def _repr_html_(self) -> str:
        return str(self.table.to_html(max_rows=20))


@dataclass(frozen=True, repr=False, eq=False)
class Model(SavedModel):
    """A fitted or published model. It finds columns by name, and refuses one in another unit.

    Attributes
    ----------
    predictors : tuple of str
        The columns that it needs.
    modifiable : tuple of str
        Those that `what_if` may change.
    schema : Schema
        Their units and levels, and the outcome.
    card : ModelCard
        Its cohort, settings and validated measures.
    beats_chance : bool
        Whether the AUROC's 95% interval is above 0.5.
    cautions : tuple of Finding
        Warnings that go with every risk.
    """

    def risk(
        self, data: Patients, *, map: Map = None, reading: Reading = AS_FOUND
    ) -> float | pd.Series | pd.DataFrame:
        """Each patient's risk. It is NaN if no predictor is known.

        Returns
        -------
        float, Series or DataFrame
            A float for one patient, a Series for a table. With several classes, a Series or a
            DataFrame.

        Examples
        --------
        >>> round(model.risk(patient), 1)
        0.5
        """
        self.require_risks()
        alone = is_one_patient(self, data, map)
        data = in_trained_shape(self, data, reading, map, "predict")
        patients = self.stream(data, map=map, reading=reading)
        risks = _as_one([self._risks(batch.values) for batch in patients], data)
        _warn((*self.cautions, *patients.findings), stacklevel=3)
        if self.risk_model.kind.has_event:
            return float(risks["risk"].iloc[0]) if alone else risks["risk"]
        return risks.iloc[0].rename("risk") if alone else risks

    def predict(
        self,
        data: Patients,
        *,
        keep: Sequence[str] = (),
        map: Map = None,
        reading: Reading = AS_FOUND,
    ) -> PredictionTable:
        """Risks, decisions at the threshold, and flags on odd values.

        Parameters
        ----------
        keep : list of str
            Columns to copy, besides identifiers.

        Returns
        -------
        PredictionTable
            `.table` has a row for each patient; `.findings` counts the flags.

        Examples
        --------
        >>> model.predict(patient).table["at_or_above_threshold"].item()
        'yes'
        """
        data = in_trained_shape(self, data, reading, map, "predict")
        patients = self.stream(data, keep=keep, map=map, reading=reading)
        table = _as_one(list(self.predictions(patients)), data)
        if isinstance(data, pd.DataFrame) and data.columns.is_unique:
            # A frame's own numbers and dates need not become text.
            for place, name in enumerate(patients.carried):
                if name in keep and name in data.columns:
                    table.isetitem(place, data[name].array)
        return PredictionTable(table, (*self.cautions, *patients.findings))

    def predictions(self, patients: NewPatients) -> Iterator[pd.DataFrame]:
        """The table of `predict`, a batch of rows at a time."""
        threshold = self.shown_threshold
        for batch in patients:
            table = self._risks(batch.values)
            risk = table.to_numpy()
            if self.card.ranking_only:
                names = [name.replace("risk", "score", 1) for name in table]
                table = pd.DataFrame(self.shown(risk), columns=names)
            for horizon, later in self.risk_model.at_horizons(risk).items():
                table[f"risk_at_{horizon:g}"] = later
            called = self.risk_model.calls(risk)
            if not self.risk_model.kind.has_event:
                levels = self.schema.outcome.levels
                table["most_probable"] = _words(levels, called, risk)
                for level, worse in self.risk_model.kind.at_least(risk).items():
                    table[f"at_least_{level}"] = worse
            elif threshold is not None:
                table["threshold"] = threshold
                table["at_or_above_threshold"] = _words(("no", "yes"), called, risk)
            table["flags"] = batch.flags
            for caution in self.cautions:
                table["caution"] = caution.message
            yield beside(patients.named(batch), table)

    def explain(
        self,
        data: Patients,
        background: Source | None = None,
        *,
        scale: "Scale" = "risk",
        groups: Grouping | None = None,
        conditional: bool = False,
        map: Map = None,
        background_map: Map = None,
        reading: Reading = AS_FOUND,
        jobs: int | None = None,
        progress: Progress = silent,
    ) -> "Explanation":
        """Each predictor's contribution to each risk (Shapley values).

        Parameters
        ----------
        scale : "risk" or "log-odds"
            The unit of the contributions.
        groups : dict or "auto"
            Predictors that share one value: `{"size": ["waist", "bmi"]}`.
        conditional : bool
            Whether to allow for correlations between predictors.

        Returns
        -------
        Explanation
            See `.values`.

        Examples
        --------
        >>> model.explain(patient).values.shape
        (1, 2)
        """
        from riskglass.explain.copula import copula_for
        from riskglass.explain.file import without_unknown
        from riskglass.explain.groups import groups_for
        from riskglass.explain.shapley import shapley_values

        self.require_risks()
        data = in_trained_shape(self, data, reading, map, "predict")
        values = self.values(data, map=map, reading=reading)
        own = (
            None if background is None else self.background_of(background, reading, background_map)
        )
        explanation = shapley_values(
            self.risk_model,
            values,
            background=own,
            scale=scale,
            groups=groups_for(self, groups, own),
            copula=copula_for(self, own) if conditional else None,
            jobs=jobs,
            progress=progress,
        )
        return replace(without_unknown(explanation), index=_index_of(data))

    def describe(
        self,
        data: Patients,
        *,
        level: str | None = None,
        map: Map = None,
        reading: Reading = AS_FOUND,
    ) -> str | pd.Series:
        """Each patient's risk and its main reasons, in words.

        Returns
        -------
        str or Series
            A text for each patient.

        Examples
        --------
        >>> text = model.describe(patient)
        """
        from riskglass.explain.grid import output_of
        from riskglass.explain.words import patient_sentences

        output = None if level is None else output_of(self.schema, level)
        explanation = self.explain(data, map=map, reading=reading)
        texts = [
            " ".join(patient_sentences(explanation, row, trusted=self.beats_chance, output=output))
            if known
            else NO_RISK
            for row, known in enumerate(scorable(explanation.patients))
        ]
        if is_one_patient(self, data, map):
            return texts[0]
        return pd.Series(texts, index=explanation.index, name="explanation", dtype=str)

    def what_if(
        self,
        data: Patients,
        modifiable: Sequence[str] | None = None,
        *,
        threshold: float | None = None,
        level: str | None = None,
        map: Map = None,
        reading: Reading = AS_FOUND,
    ) -> pd.DataFrame:
        """The smallest change that brings a risk under the threshold. It is no treatment effect.

        Parameters
        ----------
        modifiable : list of str
            The predictors that may change.
        threshold : float
            A risk. By default, the model's own.

        Returns
        -------
        DataFrame
            Each patient's changes.

        Examples
        --------
        >>> changes = model.what_if(patient, ["waist"], threshold=0.45)
        """
        from riskglass.explain.file import what_ifs
        from riskglass.explain.whatif import question_for

        self.require_risks()
        question = question_for(
            self.risk_model,
            self.modifiable if modifiable is None else modifiable,
            threshold=threshold,
            level=level,
        )
        data = in_trained_shape(self, data, reading, map, "predict")
        values = self.values(data, map=map, reading=reading)
        answers = what_ifs(question, values, trusted=self.beats_chance)
        return question.frame(answers, index=_index_of(data))

    def lime(
        self,
        data: Patients,
        background: Source | None = None,
        *,
        draws: int = DRAWS,
        seed: int = 0,
        map: Map = None,
        background_map: Map = None,
        reading: Reading = AS_FOUND,
        progress: Progress = silent,
    ) -> Lime:
        """Simple rules that imitate the model near each patient.

        Parameters
        ----------
        draws : int, default 5000
            Simulated neighbours for each patient.

        Returns
        -------
        Lime
            `.frame()` lists the rules.

        Examples
        --------
        >>> rules = model.lime(patient).frame()
        """
        self.require_risks()
        own = (
            None if background is None else self.background_of(background, reading, background_map)
        )
        data = in_trained_shape(self, data, reading, map, "predict")
        values = self.values(data, map=map, reading=reading)
        if not (known := scorable(values)).all():
            raise InputError(f"Row {known.argmin() + 1}: {NO_RISK} Leave it out.")
        found = lime(
            self.risk_model,
            values,
            own or self.stored_background,
            cohort=None if own else self.card.cohort,
            draws=draws,
            seed=seed,
            progress=progress,
        )
        return replace(found, index=_index_of(data))

    def dependence(
        self,
        data: Patients,
        name: str,
        second: str | None = None,
        *,
        map: Map = None,
        reading: Reading = AS_FOUND,
    ) -> "Dependence | Surface":
        """Risk along one predictor, or over two.

        Parameters
        ----------
        name, second : str
            The predictors.

        Returns
        -------
        Dependence or Surface
            For `displays` to draw.

        Examples
        --------
        >>> curve = model.dependence("new_patients.csv", "age")
        """
        from riskglass.explain.dependence import dependence_on, surface_of

        self.require_risks()
        values = self.values(data, map=map, reading=reading, cohort=True)
        if second is None:
            return dependence_on(self.risk_model, values, name)
        return surface_of(self.risk_model, values, (name, second))

    def permutation_importance(
        self,
        data: Patients,
        *,
        shuffles: int = 10,
        seed: int = 0,
        map: Map = None,
        reading: Reading = AS_FOUND,
    ) -> "Permutation":
        """The harm of shuffling each predictor, in new patients with outcomes.

        Parameters
        ----------
        shuffles : int, default 10
            Repeats for each predictor.

        Returns
        -------
        Permutation
            For `displays` to draw.

        Examples
        --------
        >>> harm = model.permutation_importance("other_patients.csv")
        """
        from riskglass.cohort.new.matching import match_cohort
        from riskglass.explain.importance import permutation_importance

        matched = match_cohort(self, as_table(self, data, map), reading=reading, map=map)
        matched.refuse_if_misread()
        _warn(matched.table.findings, stacklevel=3)
        if unknown := int((~matched.has_outcome).sum()):
            raise InputError(
                f"'{self.schema.outcome.name}' is missing in {counted(unknown, 'row')}. "
                "Leave those rows out."
            )
        dataset = matched.cohort.dataset
        folds = [(self.risk_model, np.arange(len(dataset)))]
        return permutation_importance(folds, dataset, shuffles=shuffles, seed=seed)

    def validate(
        self,
        data: Patients,
        *,
        out: str | Path | None = None,
        map: Map = None,
        outcome: str | None = None,
        event: str | int | bool | None = None,
        id: str | None = None,
        weight: str | None = None,
        strata: str | None = None,
        psu: str | None = None,
        prevalence: float | str | None = None,
        sampling: str | None = None,
        update: "Method | None" = None,
        compare: str | Sequence[str] = (),
        subgroups: Sequence[str] = (),
        site: str | None = None,
        population: str | None = None,
        seed: int = 0,
        reading: Reading = AS_FOUND,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> "Validation[Self]":
        """Test the model on another cohort.

        Parameters
        ----------
        update : "intercept" or "slope"
            Also recalibrate it. "slope" changes both.
        compare : str or list of str
            Columns that hold other scores.

        Returns
        -------
        Validation
            The unchanged model's performance.

        Examples
        --------
        >>> model.validate("other_patients.csv").results["cohort"]["rows_used"]
        790
        """
        from riskglass.study.validate import validate

        return validate(
            self, data, out=out, map=map, outcome=outcome, event=event, id=id, weight=weight,
            strata=strata, psu=psu, prevalence=prevalence, sampling=sampling, update=update,
            compare=compare, subgroups=subgroups, site=site, population=population, seed=seed,
            reading=reading, overwrite=overwrite, progress=progress,
        )  # fmt: skip

    def monitor(
        self,
        data: Patients,
        *,
        out: str | Path | None = None,
        map: Map = None,
        outcome: str | None = None,
        event: str | int | bool | None = None,
        id: str | None = None,
        weight: str | None = None,
        strata: str | None = None,
        psu: str | None = None,
        false_alarm: float = 0.01,
        reading: Reading = AS_FOUND,
        overwrite: bool = False,
    ) -> "Monitoring":
        """Test new patients for drift.

        Parameters
        ----------
        false_alarm : float, default 0.01
            The chance of any alarm if nothing has changed.

        Returns
        -------
        Monitoring
            With `drifted`, `findings`, `results` and `write`.

        Examples
        --------
        >>> model.monitor("other_patients.csv").drifted
        False
        """
        from riskglass.study.monitor import monitor

        return monitor(
            self, data, out=out, map=map, outcome=outcome, event=event, id=id, weight=weight,
            strata=strata, psu=psu, false_alarm=false_alarm, reading=reading, overwrite=overwrite,
        )  # fmt: skip

    def stream(
        self,
        data: Patients,
        *,
        keep: Sequence[str] | None = None,
        map: Map = None,
        reading: Reading = AS_FOUND,
        cohort: bool = False,
        progress: Progress = silent,
    ) -> NewPatients:
        """A table's rows in batches, coded as `risk_model` takes them.

        A line of empty cells is a row, so that results line up with the file. A `cohort` is
        held whole and gets no result by row, so there such a line is skipped, as in a fit.
        With `keep`, even if empty, batches carry the table's identifiers and those columns.
        """
        data = in_trained_shape(self, data, reading, map, "predict")
        table = open_table(data, reading, ReadMode(streamed=not cohort, empty_rows=not cohort))
        return CheckedPatients(
            table, self.risk_model, self.card, reading, map=map, keep=keep, progress=progress
        )

    def values(
        self, data: Patients, *, map: Map = None, reading: Reading = AS_FOUND, cohort: bool = False
    ) -> Floats:
        """All the rows of `stream` at once. Warns as `risk` does."""
        patients = self.stream(data, map=map, reading=reading, cohort=cohort)
        values = patients.values()
        _warn((*self.cautions, *patients.findings), stacklevel=4)
        return values

    def background_of(
        self, data: Source, reading: Reading = AS_FOUND, map: Map = None
    ) -> Background:
        with about_the_background():
            return self.risk_model.background_from(
                self.values(data, map=map, reading=reading, cohort=True)
            )

    def _risks(self, values: Floats) -> pd.DataFrame:
        names = self.risk_model.kind.risk_columns
        jobs = default_threads() if len(values) > BATCH and self.risk_model.portable else 1
        risks = self.risk_model.risk(values, jobs=jobs)
        return pd.DataFrame(np.where(scorable(values)[:, None], risks, np.nan), columns=names)


@contextmanager
def about_the_background() -> Iterator[None]:
    """A background has a map of its own: it is often the training table, which needs none."""
    try:
        yield
    except InputError as error:
        raise InputError(renamed(str(error), {"map": "background_map"})) from error


def _warn(findings: Sequence[Finding], *, stacklevel: int) -> None:
    for finding in findings:
        if finding.severity != "note":
            warnings.warn(finding.message, RiskglassWarning, stacklevel=stacklevel)


def _words(words: Sequence[str], chosen: Flags | Ints, risk: Floats) -> Any:
    """Empty where there is no risk."""
    return pd.Series([*words, ""]).array.take(np.where(np.isnan(risk[:, 0]), len(words), chosen))


def _as_one(tables: Sequence[pd.DataFrame], data: Source) -> pd.DataFrame:
    table = pd.concat(tables, ignore_index=True)
    return table if (index := _index_of(data)) is None else table.set_axis(index)


def _index_of(data: Source) -> pd.Index | None:
    return data.index if isinstance(data, pd.DataFrame | RawTable) else None


def load(path: str | Path, *, trust: bool = False) -> Model:
    """Open a saved or published model.

    Parameters
    ----------
    path : path or str
        A model file, a run folder, or one of framingham, framingham_bmi, score2_low,
        score2_moderate, score2_high and score2_very_high.
    trust : bool
        Needed for H2O and auto-sklearn models, which can run code.

    Returns
    -------
    Model
        Ready to predict.

    Examples
    --------
    >>> riskglass.load("framingham").predictors[:3]
    ('sex', 'age', 'smoker')
    """
    path = Path(path)
    if not path.exists():
        from riskglass.model.named import named_model

        if named := named_model(str(path)):
            return Model(*named)
    return Model(*read_model(path / MODEL_FILE if path.is_dir() else path, trust=trust))
