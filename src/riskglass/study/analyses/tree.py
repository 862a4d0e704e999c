"""A final model that is one tree is shown as a drawing and as rules."""

import numpy as np

from riskglass.core.cohort import Sample
from riskglass.core.patients import patients_in
from riskglass.explain.riskmap import TITLES
from riskglass.explain.tree import Condition, leaves_reached, tree_of
from riskglass.report.tree import Rule, tree_section
from riskglass.search.workers import Workers
from riskglass.study.analyses.addendum import Addendum
from riskglass.study.run import Run
from riskglass.validate.smallcells import masked

_SHORT_TITLES = {name + suffix: text for name, text in TITLES.items() for suffix in ("", "_us")}


def analyse(run: Run, workers: Workers[Sample]) -> Addendum | None:
    model, sample = run.risk_model, run.cohort.sample
    root = tree_of(model)
    if root is None:
        return None
    derived = (each.variable.name for each in run.schema.derived)
    titles = {name: _SHORT_TITLES[name] for name in derived if name in _SHORT_TITLES}
    leaves, reached = root.leaves, leaves_reached(model, root, sample.values)
    rows = np.bincount(reached, minlength=len(leaves))
    counts = masked(rows, patients_in(reached, sample.patient, cells=len(leaves)))

    def stated(condition: Condition) -> str:
        name = condition.variable.name
        text = condition.text(titles.get(name))
        gaps = condition.unknown and run.cohort.table.frame[name].isna().any()
        return f"{text}, or missing" if gaps and not text.endswith("is missing") else text

    rules = [
        Rule(
            leaf=place + 1,
            rule="; ".join(map(stated, leaf.rule)),
            rows=counts[place],
            risk=dict(
                zip(run.schema.outcome.risk_levels, np.ravel(leaf.risk).tolist(), strict=True)
            ),
        )
        for place, leaf in enumerate(leaves)
        if leaf.risk is not None
    ]
    section = tree_section(root, rules, run.schema.outcome, titles, informative=run.beats_chance)
    return Addendum(section, rules)
