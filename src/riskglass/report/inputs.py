"""The blocks on components and row filters."""

from collections.abc import Iterator, Mapping, Sequence

from riskglass.core.settings.comparisons import AsPublished
from riskglass.core.settings.procedure import Steps
from riskglass.core.wording import percent
from riskglass.report.cells import measured, plain, share
from riskglass.report.document import Block, Cell, Paragraph, Row, Table
from riskglass.search.filters import STARTS
from riskglass.validate.development import Development
from riskglass.validate.filtering import Retention, Way

_REMOVED = {
    "training rows only": "Training rows only: quote this",
    "test rows too": "Test rows too, within the retention rule",
    "every misplaced row": "Every misplaced row, test rows too",
}


def learners_by_input(name: str, procedures: Mapping[str, Development]) -> Iterator[Block]:
    scores = {
        title: {r.name: r.measures["auroc"] for r in own.leaderboard if r.status == "candidate"}
        for title, own in procedures.items()
    }
    learners = sorted({learner for own in scores.values() for learner in own})
    rows = []
    for title, own in scores.items():
        final = procedures[title].performance.measures
        cells: list[Cell] = [plain(own[each], 3) if each in own else "" for each in learners]
        cells += [share(final["accuracy"], 1)]
        rows.append(Row([title, *cells, measured("calibration_slope", final["calibration_slope"])]))
    header = ["Input", *(each.removesuffix(", your grid") for each in learners)]
    header += ["Accuracy", "Calibration slope (95% CI)"]
    note = (
        "Components and filters were learned from training rows, and every held-out row was "
        "scored. Accuracy and slope are the final model’s, after recalibration."
    )
    outcome = next(iter(procedures.values())).model.variables.outcome.title
    title = f"Held-out AUROC of each learner on each input: {outcome}"
    yield Table(name, title, header, rows, [note])


def retention(found: Retention, steps: Steps) -> Iterator[Block]:
    text = f"Applied to all patients, the filters keep {percent(found.kept)} of the training rows."
    if steps.kmeans_filter and found.in_own_cluster is not None:
        text += f" k-means puts {percent(found.in_own_cluster)} in their own class’s cluster."
        if found.in_own_cluster < steps.kmeans_filter:
            text += (
                f" None of {STARTS} starts reached {percent(steps.kmeans_filter)}, so only the "
                "worst placed rows were removed."
            )
    yield Paragraph(text)


def filtered_test_rows(name: str, ways: Sequence[Way], way: AsPublished) -> Iterator[Block]:
    text = (
        "The filter reads the outcome. Applied to test rows, it deletes the patients whom the "
        "model would get wrong, which cannot be done for a new patient. Shuffled labels hold no "
        "signal, so any skill beyond chance is made by the evaluation."
    )
    yield Paragraph(text, "caution", lead="Only the first line of each part is a validation.")
    rows = []
    for each in ways:
        honest, found = each.removed == "training rows only", each.measures
        rows += [Row([f"With {each.labels} labels"], "heading")] * honest
        cells = (share(each.tested), share(found["accuracy"], 1), plain(found["auroc"], 3))
        rows.append(Row([_REMOVED[each.removed], *cells], "strong" if honest else "plain"))
    header = ["Rows that the filters remove", "Patients left to test on", "Accuracy", "AUROC"]
    note = f"The other lines are means over random test sets of {percent(way.holdout)}."
    yield Table(f"{name}_as_published", "Filtering the test rows too", header, rows, [note])
