"""What describes single patients, and so stays in private/."""

import numpy as np
import pandas as pd

from riskglass.core.cohort import Cohort
from riskglass.core.observations import HeldOut
from riskglass.core.records import Ints
from riskglass.core.sampling import ranks_only
from riskglass.evaluation.describe import table_one
from riskglass.evaluation.performance import calls_of
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.views import ranking_score
from riskglass.report.sections import characteristics_table

PRIVATE_README = """\
DO NOT SHARE THIS FOLDER.

Its files describe single patients. Keep it as you keep the patient table, and take it out before
you send the results to anyone. Nothing outside it holds a patient's record.

held_out_risks.csv  Each patient's risk from a model that had not seen them. `line` is the line
                    of your table. Where validation was repeated, there is a row for each time.
misclassified.csv   Patients who were called wrongly at least half of those times, with their
                    predictors, worst first. Look here for wrong labels and typing errors.
variant_risks.csv   With variants or added markers: the held-out risks of each other model.
table1_exact.csv    Table 1 with every count exact, even those under five.
"""


def _who(cohort: Cohort, rows: Ints, columns: tuple[str, ...] = ()) -> pd.DataFrame:
    # A new cohort need not have the predictors that its model dropped.
    names = [name for name in (cohort.identifier, *columns) if name in cohort.table.variables]
    return cohort.table.frame.iloc[rows][list(dict.fromkeys(names))].reset_index(drop=True)


def held_out_risks(cohort: Cohort, held_out: HeldOut) -> pd.DataFrame:
    kind = kind_of(held_out.outcome)
    levels = np.array(kind.outcome.levels, dtype=object)
    own = pd.DataFrame(
        {
            "fold": held_out.fold + 1,
            "outcome": levels[held_out.response],
            **dict(zip(kind.risk_columns, held_out.risk.T, strict=True)),
            **({"threshold": held_out.threshold} if kind.has_event else {}),
            "called": levels[calls_of(held_out)],
        }
    )
    if ranks_only(cohort.dataset.design):
        risks = [name for name in (*kind.risk_columns, "threshold") if name in own]
        own[risks] = ranking_score(own[risks].to_numpy(), kind.prevalence(cohort.dataset))
        own = own.rename(columns=lambda name: name.replace("risk", "score", 1))
    if held_out.weight is not None:
        own["weight"] = held_out.weight
    if held_out.status is not None:
        own["outcome"] = np.array(["censored", kind.outcome.event, "competing"])[held_out.status]
        own.insert(2, "follow_up", held_out.follow_up)
        own["called"] = np.array(["negative", "positive"])[calls_of(held_out)]
    line = pd.Series(cohort.table.frame.index[held_out.row], name="line")
    table = pd.concat([line, _who(cohort, held_out.row), own], axis=1)
    return table.iloc[np.lexsort((held_out.fold, held_out.row))]


def misclassified(cohort: Cohort, held_out: HeldOut) -> pd.DataFrame:
    """A patient who was censored before the horizon was called neither rightly nor wrongly."""
    kind = kind_of(held_out.outcome)
    held_out = held_out.take(kind.known(held_out))
    every, true = kind.class_risks(held_out.risk), held_out.response
    entries = {
        "risk_given_to_true_outcome": every[np.arange(len(true)), true],
        "share_of_calls_wrong": calls_of(held_out) != true,
    }
    means = pd.DataFrame(entries).groupby(held_out.row).mean()
    wrong = means[means["share_of_calls_wrong"] >= 0.5].sort_values("risk_given_to_true_outcome")
    rows = wrong.index.to_numpy()
    own = wrong.reset_index(drop=True)
    if ranks_only(cohort.dataset.design):
        del own["risk_given_to_true_outcome"]
    own.insert(0, "outcome", np.array(kind.class_names)[cohort.dataset.response[rows]])
    own.insert(0, "line", cohort.table.frame.index[rows])
    return pd.concat([own, _who(cohort, rows, cohort.schema.names)], axis=1)


def private_tables(cohort: Cohort, held_out: HeldOut) -> dict[str, pd.DataFrame]:
    exact = characteristics_table(table_one(cohort, smallest=1), "table1_exact", "")
    return {
        "held_out_risks": held_out_risks(cohort, held_out),
        "misclassified": misclassified(cohort, held_out),
        "table1_exact": exact.frame,
    }
