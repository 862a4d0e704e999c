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
from riskglass.cohort.new.settings import in_trained_shape
from riskglass.core.errors import InputError
from riskglass.core.findings import Finding
from riskglass.core.messages import renamed
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.wording import counted
from riskglass.explain.copula import copula_for
from riskglass.explain.dependence import Dependence, Surface, dependence_on, surface_of
from riskglass.explain.explanation import Explanation, Scale
from riskglass.explain.file import what_ifs, without_unknown
from riskglass.explain.grid import output_of
from riskglass.explain.groups import groups_for
from riskglass.explain.importance import Permutation, permutation_importance
from riskglass.explain.lime import DRAWS, Lime, lime
from riskglass.explain.shapley import shapley_values
from riskglass.explain.whatif import question_for
from riskglass.explain.words import patient_sentences
from riskglass.model.file import read_model
from riskglass.model.named import named_model
from riskglass.model.riskmodel import BATCH, Background
from riskglass.model.saved import MODEL_FILE, SavedModel
from riskglass.model.threads import default_threads
from riskglass.read.batches import ReadMode
from riskglass.read.cells import RawTable
from riskglass.read.sources import Source, open_table
from riskglass.spec.data import AS_FOUND, Map, Reading
from riskglass.spec.explain import Grouping

if TYPE_CHECKING:
    from riskglass.study.monitor import Monitoring
    from riskglass.study.validate import Validation


class RiskglassWarning(UserWarning):
    """Some rows had an odd value, or the model is no better than chance."""


@dataclass(frozen=True)
class PredictionTable:
    """`table` has one row per input row, in order. `findings` count what was flagged."""

    table: pd.DataFrame
    findings: tuple[Finding, ...]

    def _repr_html_(self) -> str:
        return str(self.table.to_html(max_rows=20))


@dataclass(frozen=True, repr=False, eq=False)
class Model(SavedModel):
    """Methods take a DataFrame or the path of a table, and match its columns by name.

    A column in another unit or coding raises `InputError`. `map` then says how to read it, by the
    model's names: {"waist": "WC:in", "sex": "S:1=male,2=female"}.
    """

    def risk(
        self, data: Source, *, map: Map = None, reading: Reading = AS_FOUND
    ) -> pd.Series | pd.DataFrame:
        """The event's risk from 0 to 1, or a column risk_<level> per level of a multiclass outcome.

        Warns when a row has an unseen level or an unusable value; `predict` says which rows.
        A row with no known predictor gets NaN.
        """
        self.require_risks()
        data = in_trained_shape(self, data, reading, map, "predict")
        patients = self.stream(data, map=map, reading=reading)
        risks = _as_one([self._risks(batch.values) for batch in patients], data)
        _warn((*self.cautions, *patients.findings), stacklevel=3)
        return risks["risk"] if self.risk_model.kind.has_event else risks

    def predict(
        self,
        data: Source,
        *,
        keep: Sequence[str] = (),
        map: Map = None,
        reading: Reading = AS_FOUND,
    ) -> PredictionTable:
        """Risks, the decision with its threshold, and a flag on each row that needs a look.

        The table opens with the columns that identify patients, as text, and those in `keep`.
        A case-control model with no prevalence gives a `score` in place of the `risk`.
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
        data: Source,
        background: Source | None = None,
        *,
        scale: Scale = "risk",
        groups: Grouping | None = None,
        conditional: bool = False,
        map: Map = None,
        background_map: Map = None,
        reading: Reading = AS_FOUND,
        jobs: int | None = None,
        progress: Progress = silent,
    ) -> Explanation:
        """Each predictor's share of each patient's risk; `.values` is rows by predictors.

        Every row of `background` is used. Without one, patients are compared with the
        composites stored in the model. `map` is for `data`, and `background_map` for `background`.

        `groups` gives one value to several predictors: {"size": ["waist", "bmi"]}, or "auto" for
        those that are strongly correlated. With `conditional`, a patient is compared only with
        combinations of values that the correlations make likely.
        """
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
        data: Source,
        *,
        level: str | None = None,
        map: Map = None,
        reading: Reading = AS_FOUND,
    ) -> pd.Series:
        """Each patient's risk and its main reasons, in words.

        For a multiclass outcome this is about `level`, or else the patient's most probable one.
        """
        output = None if level is None else output_of(self.schema, level)
        explanation = self.explain(data, map=map, reading=reading)
        texts = [
            " ".join(patient_sentences(explanation, row, trusted=self.beats_chance, output=output))
            if known
            else NO_RISK
            for row, known in enumerate(scorable(explanation.patients))
        ]
        return pd.Series(texts, index=explanation.index, name="explanation", dtype=str)

    def what_if(
        self,
        data: Source,
        modifiable: Sequence[str] | None = None,
        *,
        threshold: float | None = None,
        level: str | None = None,
        map: Map = None,
        reading: Reading = AS_FOUND,
    ) -> pd.DataFrame:
        """The smallest plausible change at which each patient's risk is under the threshold.

        `modifiable` and `threshold` are the model's own unless given. A multiclass outcome needs
        a `level` and a `threshold`. This is the model's association, not the effect of treatment.
        """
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
        data: Source,
        background: Source | None = None,
        *,
        draws: int = DRAWS,
        seed: int = 0,
        map: Map = None,
        background_map: Map = None,
        reading: Reading = AS_FOUND,
        progress: Progress = silent,
    ) -> Lime:
        """Interval rules for each patient, with their fit and stability; `.frame()` lists them."""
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
        data: Source,
        name: str,
        second: str | None = None,
        *,
        map: Map = None,
        reading: Reading = AS_FOUND,
    ) -> Dependence | Surface:
        """Risk along one predictor (partial dependence, ICE and ALE), or over two, in `data`."""
        self.require_risks()
        values = self.values(data, map=map, reading=reading, cohort=True)
        if second is None:
            return dependence_on(self.risk_model, values, name)
        return surface_of(self.risk_model, values, (name, second))

    def permutation_importance(
        self,
        data: Source,
        *,
        shuffles: int = 10,
        seed: int = 0,
        map: Map = None,
        reading: Reading = AS_FOUND,
    ) -> Permutation:
        """The harm of shuffling each predictor in `data`: new patients, with their outcomes."""
        from riskglass.cohort.new.matching import match_cohort

        matched = match_cohort(self, data, reading=reading, map=map)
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

    def validate(self, data: Source, **options: Any) -> "Validation[Self]":
        """Judge the model on another cohort. For the options, see `study.validate`."""
        from riskglass.study.validate import validate

        return validate(self, data, **options)

    def monitor(self, data: Source, **options: Any) -> "Monitoring":
        """Test new patients for drift. For the options, see `study.monitor`."""
        from riskglass.study.monitor import monitor

        return monitor(self, data, **options)

    def stream(
        self,
        data: Source,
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
        self, data: Source, *, map: Map = None, reading: Reading = AS_FOUND, cohort: bool = False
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
    """Open a model.riskglass file, or the one in a run folder.

    Where there is no such file, it may be the name of a published model: score2_low,
    score2_moderate, score2_high, score2_very_high, framingham or framingham_bmi.

    A model from H2O AutoML or auto-sklearn can run code as it opens, so it needs `trust`.
    """
    path = Path(path)
    if not path.exists() and (named := named_model(str(path))):
        return Model(*named)
    return Model(*read_model(path / MODEL_FILE if path.is_dir() else path, trust=trust))
