"""How often the test of added value rejects, at P < 0.05, a marker that adds nothing.

    python benchmarks/added.py [--tables 1000]

Each table has three numeric predictors, a yes/no one and the marker. Beside riskglass's test is
the usual one: straight lines, a term for a missing marker, and every row taken as a patient.
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.special import expit

from riskglass.core.cohort import Dataset
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.evaluation.markers import marker_test
from riskglass.stats.cox import fit_cox
from riskglass.stats.logistic import fit_logistic
from riskglass.stats.uncertainty import ChiSquared

SCHEMA = Schema(
    predictors=tuple(
        Variable(name=name, kind="numeric") for name in ("a", "b", "c", "d", "marker")
    ),
    outcome=Outcome(name="ill", levels=("no", "yes")),
)
CASES = {
    "Pure noise": (),
    "Pure noise, 200 patients": ("small",),
    "Correlated with predictors that act along curves": ("curved",),
    "Missing for 10% with the outcome and 50% without": ("missing",),
    "Three rows for each patient": ("repeated",),
    "A survey with weights and 30 sampling units": ("survey",),
    "Time to an event": ("timed",),
    "Time to an event, correlated with curves": ("timed", "curved"),
    "Time to an event, with competing events": ("timed", "competing"),
    "Correlated with an interaction of two predictors": ("interaction",),
}


def simulated(case: tuple[str, ...], seed: int) -> Dataset:
    rng, size = np.random.default_rng(seed), 200 if "small" in case else 600
    a, b, c, marker = rng.normal(size=(4, size))
    d, psu = rng.random(size) < 0.4, np.arange(size) % 30
    score = 0.6 * a + 0.4 * b + 0.5 * d
    if "curved" in case or "interaction" in case:
        hidden = 0.5 * (a**2 - 1) + np.tanh(2 * b) if "curved" in case else 0.7 * a * b
        score, marker = score + hidden, marker + 0.7 * hidden
    more = {}
    if "survey" in case:
        score, marker = (each + rng.normal(0, 0.4, 30)[psu] for each in (score, marker))
        design = {"psu": psu, "stratum": psu // 2, "stratum_size": np.full(size, 2)}
        more = design | {"weight": rng.lognormal(0, 0.6, size)}
    ill = rng.random(size) < expit(score - 1)
    if "timed" in case:
        rates = [np.ones(size), np.exp(score - 1), np.exp(c / 2) * 0.4]
        times = rng.exponential(1 / np.array(rates[: 3 if "competing" in case else 2]))
        more = {"follow_up": times.min(axis=0), "status": times.argmin(axis=0)}
    if "missing" in case:
        marker[rng.random(size) < np.where(ill, 0.1, 0.5)] = np.nan
    values = np.c_[a, b, c, d, marker]
    rows = Dataset(schema=SCHEMA, values=values, response=ill * 1, patient=np.arange(size), **more)
    if "repeated" not in case:
        return rows
    rows = rows.take(np.arange(size).repeat(3))
    return replace(rows, values=rows.values + [0, 0, 0, 0, 0.3] * rng.normal(size=(3 * size, 1)))


def usual_p(rows: Dataset) -> float:
    missing = np.isnan(rows.values[:, -1])
    designs = rows.values[:, :-1], np.c_[np.nan_to_num(rows.values), missing]
    if rows.status is None:
        small, large = (2 * fit_logistic(each, rows.response).log_likelihood for each in designs)
    else:
        small, large = (fit_cox(each, rows.follow_up, rows.status).chi_squared for each in designs)
    return ChiSquared.of(large - small, 1 + int(missing.any())).p


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=1000)
    tables = parser.parse_args().tables
    print("| The marker | riskglass | The usual test |\n|---|---|---|")
    for place, (name, case) in enumerate(CASES.items()):
        each = (simulated(case, place * tables + seed) for seed in range(tables))
        p = np.array([(marker_test(rows, ["marker"]).p, usual_p(rows)) for rows in each])
        ours, usual = (p < 0.05).mean(axis=0)
        untested = f" ({np.isnan(p[:, 0]).sum()} untested)" if np.isnan(p[:, 0]).any() else ""
        print(f"| {name} | {ours:.1%}{untested} | {usual:.1%} |", flush=True)


if __name__ == "__main__":
    main()
