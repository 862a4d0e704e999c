"""Whether runs can be compared and, if they can, which did better."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from riskglass.core.cohort import Cohort
from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, Ints
from riskglass.core.schema import Outcome
from riskglass.core.wording import with_interval
from riskglass.evaluation.paired import each_row_once, paired_differences
from riskglass.web.workbench.store import RunRecord
from riskglass.web.workbench.summary import RunSummary

# Beside the run folder, and never served. held_out_risks.csv lacks what the intervals need.
HELD_OUT = "held_out.npz"


def keep_held_out(held_out: HeldOut, cohort: Cohort, results: Path) -> None:
    lines = cohort.table.frame.index.to_numpy(np.int64)
    kept = {each.name: getattr(held_out, each.name) for each in fields(held_out)}
    kept |= {"outcome": held_out.outcome.model_dump_json(), "lines": lines}
    np.savez(results.with_name(HELD_OUT), **{k: v for k, v in kept.items() if v is not None})


@dataclass(frozen=True)
class JudgedRun:
    entry: RunRecord
    summary: RunSummary
    results: Path

    @cached_property
    def predictions(self) -> tuple[HeldOut, Ints] | None:
        """With the line of each row that was judged. A run of version 0.1.0 kept none."""
        try:
            with np.load(self.results.with_name(HELD_OUT)) as file:
                kept = dict(file)
        except (OSError, ValueError, EOFError, BadZipFile):
            return None
        lines, instability = kept.pop("lines"), float(kept.pop("instability"))
        outcome = Outcome.model_validate_json(str(kept.pop("outcome")))
        held_out = HeldOut(**kept, outcome=outcome, instability=instability)
        return held_out, lines[np.unique(held_out.row)]

    def setting(self, section: str, key: str | None = None) -> object:
        found = self.summary.settings.get(section) or None
        return found if key is None else (found or {}).get(key)


@dataclass(frozen=True)
class RunDifference:
    """The run with the `higher` AUROC minus the other. Unpaired runs have no `measures`."""

    lower: int
    higher: int
    measures: dict[str, Estimate]
    headline: str
    sentences: tuple[str, ...]


def why_not_comparable(runs: Sequence[JudgedRun]) -> list[str]:
    """Why each run is not comparable with the first. Other predictors or methods are no bar."""
    return [
        f"Runs {runs[0].entry.number} and {other.entry.number} {reason}."
        for other in runs[1:]
        for reason in _obstacles(runs[0], other)
    ]


def differences(runs: Sequence[JudgedRun]) -> list[RunDifference]:
    """Each run against the first, where the two are comparable."""
    return [_difference(runs[0], other) for other in runs[1:] if not _obstacles(runs[0], other)]


def _obstacles(one: JudgedRun, other: JudgedRun) -> list[str]:
    if one.entry.sha256 != other.entry.sha256:
        names = one.entry.name, other.entry.name
        files = f"two versions of {names[0]}" if names[0] == names[1] else ", ".join(names)
        return [f"were judged on different data ({files}), so their patients cannot be paired"]
    if not (one.predictions and other.predictions):
        return _other_settings(one, other)
    # A validation's settings are those that its model was made with, and say nothing of this file.
    fits = one.entry.task == other.entry.task == "fit"
    return (_other_settings(one, other) if fits else []) or _other_rows(
        one.predictions, other.predictions
    )


def _other_settings(one: JudgedRun, other: JudgedRun) -> list[str]:
    def differ(*keys: str) -> bool:
        return any(one.setting(*key.split(".")) != other.setting(*key.split(".")) for key in keys)

    first, second = one.summary, other.summary
    if first.outcome != second.outcome:
        return [f"predict different outcomes ({first.outcome.words}, and {second.outcome.words})"]
    if differ("follow_up", "follow_up_unit", "horizon", "competing"):
        return ["differ in their follow-up, horizons or competing events"]
    reasons = []
    if first.cohort != second.cohort or differ("eligibility", "reading.sheet", "append"):
        reasons.append("were judged on different patients, or label them differently")
    if differ("weight", "strata", "psu", "prevalence"):
        reasons.append("were judged under different sampling designs")
    if one.entry.task != other.entry.task or differ("validation.scheme", "id", "site", "time"):
        reasons.append("were validated in different ways")
    elif one.setting("validation", "scheme") in ("holdout", "time") and differ(
        "seed", "validation.holdout"
    ):
        reasons.append("held out different patients")
    return reasons


def _other_rows(one: tuple[HeldOut, Ints], other: tuple[HeldOut, Ints]) -> list[str]:
    first, second = each_row_once(one[0]), each_row_once(other[0])

    def differ(*names: str) -> bool:
        return not all(np.array_equal(getattr(first, n), getattr(second, n)) for n in names)

    if differ("row") or not np.array_equal(one[1], other[1]):
        return ["were judged on different patients"]
    targets = [
        (each.risk.shape[1], each.outcome.ordered, timed and timed.duration(timed.horizons[0]))
        for each in (first, second)
        for timed in [each.outcome.follow_up]
    ]
    if differ("response", "follow_up", "status") or targets[0] != targets[1]:
        return ["predict different outcomes, or by different times"]
    if differ("weight", "stratum", "psu"):
        return ["were judged under different sampling designs"]
    return []


def _difference(*runs: JudgedRun) -> RunDifference:
    lower, higher = sorted(runs, key=lambda run: run.summary.validated["auroc"].estimate)
    numbers = lower.entry.number, higher.entry.number
    if not (lower.predictions and higher.predictions):
        lacking = higher.entry.number if lower.predictions else lower.entry.number
        why = f"Run {lacking} did not keep the predictions that this needs. Make that run again."
        return RunDifference(*numbers, {}, "The difference cannot be worked out.", (why,))
    found = paired_differences(higher.predictions[0], lower.predictions[0])
    # A model that only ranks patients has no losses.
    shared = lower.summary.validated.keys() & higher.summary.validated.keys()
    found = {name: gap for name, gap in found.items() if name in shared}
    headline, sentences = _in_words(found, *numbers)
    schemes = [run.setting("validation", "scheme") for run in runs if run.entry.task == "fit"]
    if "bootstrap" in schemes:
        sentences.append("For a bootstrap, this uses the patients left out of each resample.")
    return RunDifference(*numbers, found, headline, tuple(sentences))


def _better(gap: Estimate, if_negative: int, if_positive: int) -> int | None:
    return if_positive if gap.low > 0 else if_negative if gap.high < 0 else None


def _in_words(found: dict[str, Estimate], lower: int, higher: int) -> tuple[str, list[str]]:
    gap, minus = found["auroc"], f"Run {higher} minus run {lower}"
    sentences = [f"{minus} is {with_interval(gap, 3)} in AUROC, on the same patients."]
    if winner := _better(gap, lower, higher):
        loser = lower if winner == higher else higher
        headline = f"Run {winner} tells patients apart better than run {loser}."
    else:
        pair = "runs {} and {}".format(*sorted((lower, higher)))
        headline = f"Neither of {pair} was shown to tell patients apart better."
        if gap.low < gap.high:
            sentences.append("Any difference within that interval is still possible.")
    if loss := found.get("log_loss"):
        if accurate := _better(loss, higher, lower):
            sentences.append(f"By log loss, the risks of run {accurate} are the more accurate.")
        else:
            sentences.append("By log loss, neither run’s risks were shown to be more accurate.")
    return headline, sentences
