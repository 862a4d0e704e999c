"""The sections on learners against one another, and on a flattering evaluation."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from riskglass.core.settings.comparisons import AsPublished
from riskglass.core.wording import counted, listed, number, percent
from riskglass.explain.leaders import Leaders
from riskglass.figures.comparisons import leaders_importance, roc_curves
from riskglass.report.cells import MEASURES, SHARES, interval, measured, plain, probability
from riskglass.report.document import Block, Cell, Heading, Paragraph, Row, Section, Table, Value
from riskglass.report.results import Results
from riskglass.validate.pairwise import Pairwise
from riskglass.validate.shortcuts import Flattered


def _pairs(found: Pairwise) -> Iterator[Block]:
    if found.curves:
        yield roc_curves(found.curves)
    rows = [
        Row([
            pair.first, pair.second, interval(pair.difference, 3),
            probability(pair.delong_p), probability(pair.holm_p),
        ])
        for pair in found.pairs
    ]  # fmt: skip
    header = ["First", "Second", "Difference in AUROC (95% CI)", "DeLong P", "Holm P"]
    note = "First minus second, on the same held-out patients. Holm’s P allows for all the pairs."
    yield Table("learners_delong", "Each learner against each other", header, rows, [note], (0, 1))


def _leaders(results: Results, leaders: Leaders) -> Iterator[Block]:
    yield Heading("The leaders explained side by side")
    text = (
        "These candidates had the lowest held-out log loss. Each was refitted to all patients and "
        "explained before recalibration. This describes the models, not the disease."
    )
    yield Paragraph(text)
    if not results.informative:
        text = "No signal was shown, so what each model leans on would describe noise."
        yield Paragraph(text, "caution")
        return
    titles = dict(zip(leaders.predictors, results.titles(leaders.predictors), strict=True))
    yield leaders_importance(leaders, titles)
    rows = [
        Row([title, *(plain(100 * own[name], 1) for own in leaders.importance.values())])
        for name, title in titles.items()
    ]
    rows.append(
        Row(["Agreement with the first", *map(plain, leaders.agreement.values())], "strong")
    )
    note = (
        "In percentage points of risk. Agreement is the correlation of the models’ contributions "
        "over all patients and predictors."
    )
    header = ["Predictor", *leaders.importance]
    yield Table("leaders", "Mean absolute contribution in each leading model", header, rows, [note])


def compare_section(
    results: Results, pairs: Pairwise | None, leaders: Leaders | None, *, absent: list[str]
) -> Section:
    blocks = [*(_pairs(pairs) if pairs else ()), *(_leaders(results, leaders) if leaders else ())]
    blocks += [Paragraph(text, "caution") for text in absent]
    return Section("compare", "Learners head to head", blocks)


def _way_in_words(way: AsPublished) -> str:
    steps = ["the model is scored on the rows that it was trained on"]
    if way.holdout:
        steps = [f"a random {percent(way.holdout)} of patients are the test set"]
    if way.prepare_before_split:
        steps.append("imputation, selection and the removal of rows come before the split")
    if way.pick_on_test:
        steps.append("the candidate with the best AUROC on the test set is the one reported")
    return listed(steps)


def _flattered_row(name: str, results: Results, found: Flattered) -> Row:
    values = found.values(name)
    shown, digits = (percent, 1) if name in SHARES else (number, 3)
    figures = [values.mean(), *([values.min(), values.max()] if len(values) > 1 else [])]
    cells: list[Cell] = [Value(shown(float(x), digits), float(x)) for x in figures]
    held_out = measured(name, results.performance.measures[name], fine=True)
    return Row([MEASURES[name][0], held_out, *cells])


def as_published_section(results: Results, found: Flattered) -> Section:
    splits = found.splits
    text = f"Beside the held-out figures is what would be reported if {_way_in_words(found.way)}."
    header = ["Measure", "Held out: quote this (95% CI)", "That way"]
    notes = [f"Tested on {counted(round(np.mean([s.rows for s in splits])), 'row')}."]
    if len(splits) > 1:
        header[-1:] = ["That way, mean", "Unluckiest split", "Luckiest split"]
        notes.append(f"A paper reports one split. Here {len(splits)} were drawn, to show the luck.")
    if found.way.pick_on_test:
        wins = Counter(split.model for split in splits).most_common()
        notes.append(f"Picked: {listed([f'{name} ({times})' for name, times in wins])}.")
    rows = [_flattered_row(name, results, found) for name in splits[0].measures]
    blocks: list[Block] = [
        Paragraph(text, "caution", lead="Not a validation."),
        Table("as_published", "Held-out figures beside the published way", header, rows, notes),
    ]
    return Section("as_published", "The published way of evaluating", blocks)
