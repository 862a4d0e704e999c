"""Time riskglass's Shapley values beside other libraries', and print Markdown tables.

    pip install -e ".[bench]"
    python benchmarks/shapley.py mets_labs_train.csv [--threads 2] [--only exact sampled]

The table needs 23 predictors and then a yes/no outcome. Every library gets the same model, the
same 100 background rows and the same threads; the peers call the model in its own library.
One thread is timed by the processor's clock and more by the wall's. Compiling is not timed.
"""

import argparse
import platform
import time
import tracemalloc
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import shap
import shapiq
import xgboost
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits
from woodelf import WoodelfExplainer

from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.core.transforms import Graph
from riskglass.explain.background import composite_background
from riskglass.explain.shapley import Explainer, shapley_values
from riskglass.learners.export import lightgbm_trees, sklearn_trees, xgboost_trees
from riskglass.model.member import Member
from riskglass.model.parts import Curve
from riskglass.model.riskmodel import Background, Calibrator, RiskModel
from riskglass.outcomes.links import Link

ENTRIES = 100
INTERCEPT, SLOPE = -0.1, 0.9
BOOSTER, ENSEMBLE = "XGBoost, 300 trees of depth 4", "Ensemble"
MODELS = {
    "XGBoost, 50 trees of depth 3": ["small"],
    BOOSTER: ["booster"],
    "LightGBM, 300 trees of 16 leaves": ["lightgbm"],
    "Forest, 100 trees, leaves of 10": ["forest"],
    ENSEMBLE: ["logistic", "booster", "forest"],
    "XGBoost 300, with a ratio of two variables": ["booster+ratio"],
    "Forest, with a ratio of two variables": ["forest+ratio"],
}
# Those of shapiq's estimators that the installed version has are all tried.
SHAPIQ = ("KernelSHAP", "LeverageSHAP", "RegressionMSR", "OddSHAP")


@dataclass(frozen=True)
class Fitted:
    """One member, as riskglass holds it and as its own library scores it."""

    member: Member
    score: Callable
    native: object


@dataclass(frozen=True)
class Case:
    model: RiskModel
    native_risk: Callable
    background: Background
    patients: np.ndarray


def equal_weights(values):
    return Background(values=values, weights=np.full(len(values), 1 / len(values)))


def with_ratio(values):
    """Triglycerides over HDL, in mets_labs."""
    return np.column_stack([values, values[:, 6] / values[:, 7]])


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def show(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def ms(seconds):
    return f"{1000 * seconds:,.0f}" if seconds >= 0.1 else f"{1000 * seconds:.3g}"


class Bench:
    def __init__(self, path, threads):
        table = pd.read_csv(path)
        for name in table.select_dtypes(exclude="number"):
            table[name] = pd.factorize(table[name], sort=True)[0]
        table = table.fillna(table.median()).sample(frac=1, random_state=0)
        self.names, self.threads = list(table.columns[:-1]), threads
        self.values, self.event = table.to_numpy(float)[:, :-1], table.to_numpy(int)[:, -1]
        self.fitted, self.case = cache(self._fitted), cache(self._case)

    def timed(self, work, *arguments, repeats=1, **options):
        """The least time of some runs, and the result."""
        clock, times = time.process_time if self.threads == 1 else time.perf_counter, []
        for _ in range(repeats):
            start = clock()
            result = work(*arguments, **options)
            times.append(clock() - start)
        return min(times), result

    def _fitted(self, kind, variables):
        x, y, columns = self.values[:, :variables], self.event, np.arange(variables + 1)
        inputs = with_ratio if kind.endswith("+ratio") else np.asarray
        if kind == "logistic":
            fit = LogisticRegression(solver="newton-cholesky").fit(x, y)
            curves = tuple(Curve.line(place, slope) for place, slope in enumerate(fit.coef_.T))
            member = Member(name=kind, intercept=fit.intercept_, curves=curves)
            return Fitted(member, fit.decision_function, fit)
        if kind.startswith("forest"):
            fit = RandomForestClassifier(min_samples_leaf=10, n_jobs=self.threads, random_state=0)
            trees = sklearn_trees(fit.fit(inputs(x), y).estimators_, columns, 1)
            member = Member(name=kind, vote="logit", intercept=[0], trees=trees)
            return Fitted(
                member, lambda x: Link.LOGIT.score(fit.predict_proba(inputs(x))[:, 1:])[:, 0], fit
            )
        if kind == "lightgbm":
            options = {"objective": "binary", "num_leaves": 16, "eta": 0.03, "verbose": -1}
            threads = {"num_threads": self.threads}
            fit = lightgbm.train(options | threads, lightgbm.Dataset(x, y), 300)
            member = Member(name=kind, intercept=[0], trees=lightgbm_trees(fit, columns))
            return Fitted(member, lambda x: fit.predict(x, raw_score=True, **threads), fit)
        rounds, depth, rate = (50, 3, 0.2) if kind == "small" else (300, 4, 0.03)
        options = {"objective": "binary:logistic", "base_score": 0.5, "nthread": self.threads}
        options |= {"max_depth": depth, "eta": rate}
        fit = xgboost.train(options, xgboost.DMatrix(inputs(x), y), rounds)
        member = Member(name=kind, intercept=[0], trees=xgboost_trees(fit, columns))
        return Fitted(member, lambda x: fit.inplace_predict(inputs(x), predict_type="margin"), fit)

    def _case(self, name, variables):
        members = [self.fitted(kind, variables) for kind in MODELS[name]]
        graph, values = Graph(variables), self.values[:, :variables].copy()
        graph.add("divide", [6, 7])
        predictors = [Variable(name=n, kind="numeric", decimals=1) for n in self.names[:variables]]
        model = RiskModel(
            variables=Schema(predictors=predictors, outcome=Outcome(name="y", levels=("0", "1"))),
            steps=graph.steps,
            members=[fitted.member for fitted in members],
            weights=np.full(len(members), 1 / len(members)),
            calibrator=Calibrator(link="logit", intercept=[INTERCEPT], slope=SLOPE),
            prevalence=[self.event.mean()],
            background=equal_weights(values[:ENTRIES]),
        )

        def native_risk(x):
            score = np.mean([fitted.score(x) for fitted in members], axis=0, dtype=float)
            return expit(INTERCEPT + SLOPE * score)

        shapley_values(model, values[-1:], jobs=1)
        return Case(model, native_risk, model.background, values[ENTRIES:])

    def ours(self, case, count, *, repeats=2, **options):
        """Seconds for each patient, laying out the model included, and the explanation."""
        options |= {"jobs": self.threads, "repeats": repeats}
        seconds, found = self.timed(shapley_values, case.model, case.patients[:count], **options)
        return seconds / count, found


def exact(bench):
    def row(name):
        case, count = bench.case(name, 10), 3
        peer = shap.KernelExplainer(case.native_risk, case.background.values)
        options = {"silent": True, "l1_reg": False}
        theirs, values = bench.timed(peer.shap_values, case.patients[:count], **options)
        ours, found = bench.ours(case, 256)
        alone, _ = bench.timed(Explainer(case.model).explain, case.patients[:1], jobs=1, repeats=5)
        gap = abs(found.contributions[:count, :, 0] - values).max()
        theirs /= count
        return name, ms(theirs), ms(ours), f"{theirs / ours:.0f}×", ms(alone), f"{gap:.0e}"

    header = ["Model", "KernelExplainer", "riskglass", "Faster", "Lone patient", "Largest gap"]
    show("Risk, 10 variables, exact (ms a patient)", header, map(row, MODELS))


def _permutation(case, patients, budget):
    masker = shap.maskers.Independent(case.background.values, max_samples=ENTRIES)
    explainer = shap.PermutationExplainer(case.native_risk, masker, seed=0)
    return explainer(patients, max_evals=budget, batch_size=budget, silent=True).values


def _shapiq(name):
    def explain(case, patients, budget):
        found, count = [], patients.shape[1]
        for seed, patient in enumerate(patients):

            def game(held, patient=patient):
                rows = np.where(np.atleast_2d(held)[:, None], patient, case.background.values)
                return case.native_risk(rows.reshape(-1, count)).reshape(-1, ENTRIES).mean(axis=1)

            options = {"pairing_trick": True} if name == "KernelSHAP" else {}
            options |= {"index": "SV"} if name == "RegressionMSR" else {}
            estimator = getattr(shapiq.approximator, name)(n=count, random_state=seed, **options)
            values = estimator.approximate(budget, game)
            found.append([values[(player,)] for player in range(count)])
        return np.array(found)

    return explain


def _time_to_reach(bench, peer, case, truth, target):
    """Double the peer's budget until its error is `target`, then interpolate on log scales.

    Returns seconds a patient and a sign: ">" if it never got there, "<" if it did at once.
    """
    patients, before = case.patients[: len(truth)], None
    peer(case, patients[:1], 94)
    for budget in 94 * 2 ** np.arange(6):
        seconds, values = bench.timed(peer, case, patients, int(budget))
        seconds, error = seconds / len(truth), rms(values - truth)
        if error <= target and before is None:
            return seconds, "<"
        if error <= target:
            errors, times = np.log([error, before[0]]), np.log([seconds, before[1]])
            return float(np.exp(np.interp(np.log(target), errors, times))), ""
        before = error, seconds
    return seconds, ">"


def sampled(bench):
    peers = {"shap permutation": _permutation}
    peers |= {f"shapiq {n}": _shapiq(n) for n in SHAPIQ if hasattr(shapiq.approximator, n)}

    def row(name):
        case, count = bench.case(name, 23), 6
        truth = bench.ours(case, count, exact_up_to=23, repeats=1)[1].contributions[:, :, 0]
        ours, _ = bench.ours(case, 128)
        runs = [bench.ours(case, count, seed=seed, repeats=1)[1] for seed in range(20)]
        errors = np.array([run.contributions[:, :, 0] - truth for run in runs])
        margins = 1.96 * np.array([run.standard_errors[:, :, 0] for run in runs])
        covered = (abs(errors) <= margins)[margins > 0].mean()
        times = [_time_to_reach(bench, peer, case, truth, rms(errors)) for peer in peers.values()]
        best, sign = min(times)
        cells = [f"{rms(errors):.4f}", f"{covered:.1%}", ms(ours)]
        return name, *cells, *(s + ms(t) for t, s in times), f"{sign}{best / ours:.0f}×"

    header = ["Model", "RMS error", "Within 1.96 SE", "riskglass", *peers, "Faster than the best"]
    title = "Risk, 23 variables, sampled (ms a patient to reach the same error)"
    show(title, header, map(row, [BOOSTER, ENSEMBLE]))


def log_odds(bench):
    def row(variables, count):
        case, booster = bench.case(BOOSTER, variables), bench.fitted("booster", variables).native
        entries, patients = case.background.values, case.patients[:count]
        names = [f"f{place}" for place in range(variables)]

        def tree_explainer():
            peer = shap.TreeExplainer(booster, entries, feature_perturbation="interventional")
            return peer.shap_values(patients, check_additivity=False)

        def woodelf():
            frames = [pd.DataFrame(x, columns=names, dtype=np.float32) for x in (entries, patients)]
            peer = WoodelfExplainer(booster, frames[0], feature_perturbation="interventional")
            return np.asarray(peer.shap_values(frames[1], verbose=False))

        ours, found = bench.ours(case, count, scale="log-odds", repeats=1)
        results = [bench.timed(peer) for peer in (tree_explainer, woodelf)]
        gaps = [abs(SLOPE * values - found.contributions[:, :, 0]).max() for _, values in results]
        times = ms(ours * count), *(ms(seconds) for seconds, _ in results)
        return str(variables), f"{count:,}", *times, " and ".join(f"{gap:.0e}" for gap in gaps)

    header = ["Variables", "Patients", "riskglass", "TreeExplainer", "Woodelf", "Largest gaps"]
    rows = (row(*size) for size in ((10, 100), (23, 1), (23, 100), (23, 1500)))
    show(f"Log-odds, exact: {BOOSTER} (ms in all, set-up included)", header, rows)


def scaling(bench):
    def row(count):
        case = bench.case("XGBoost, 50 trees of depth 3", 10)
        patients = np.resize(case.patients, (count, 10))
        seconds, _ = bench.timed(shapley_values, case.model, patients, jobs=bench.threads)
        tracemalloc.start()
        found = shapley_values(case.model, patients, jobs=bench.threads)
        result, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        sizes = (f"{size / 1e6:.1f}" for size in (result, peak - result))
        return f"{len(found.patients):,}", f"{seconds:.2f}", ms(seconds / count), *sizes

    header = ["Patients", "Seconds", "ms a patient", "Result (MB)", "Working memory (MB)"]
    show("Growth: XGBoost, 50 trees, 10 variables", header, map(row, (500, 2000, 8000)))


def prediction(bench):
    def row(name):
        case = bench.case(name, 23)
        rows = np.resize(case.patients, (65_536, 23))
        ours, risk = bench.timed(case.model.risk, rows, jobs=bench.threads, repeats=2)
        theirs, native = bench.timed(case.native_risk, rows, repeats=2)
        gap = abs(risk[:, 0] - native).max()
        return name, ms(theirs), ms(ours), f"{theirs / ours:.1f}×", f"{gap:.0e}"

    header = ["Model", "Its own library", "riskglass", "Faster", "Largest gap"]
    show("Prediction (ms for 65,536 rows)", header, map(row, list(MODELS)[:4]))


def background(bench):
    def row(variables, rows):
        case, cohort = bench.case(ENSEMBLE, variables), bench.values[:rows, :variables]

        def against(entries):
            options = {"background": entries, "orderings": 8192, "jobs": bench.threads}
            return shapley_values(case.model, case.patients[-12:], **options)

        truth = against(equal_weights(cohort))
        stored = composite_background(case.model, cohort, np.arange(rows), seed=0)
        rng, size, ours = np.random.default_rng(0), len(stored.weights), against(stored)
        samples = [against(equal_weights(rng.permutation(cohort)[:size])) for _ in range(3)]
        sampled = np.array([sample.contributions for sample in samples])
        sizes = (
            truth.contributions,
            *(x - truth.contributions for x in (ours.contributions, sampled)),
        )
        gap = abs(ours.baseline - truth.baseline).max()
        return (
            str(variables),
            f"{rows:,}",
            str(size),
            f"{gap:.4f}",
            *(f"{rms(x):.4f}" for x in sizes),
        )

    header = ["Variables", "Cohort", "Entries", "Gap in mean risk", "RMS value"]
    header += ["RMS error, composites", "RMS error, as many real rows"]
    rows = (row(variables, rows) for variables in (10, 23) for rows in (100, 3000))
    show("Stored background against the whole cohort: the ensemble", header, rows)


def main():
    parts = {
        part.__name__: part for part in (exact, sampled, log_odds, scaling, prediction, background)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    libraries = ("shap", "shapiq", "woodelf-explainer", "numba")
    versions = ", ".join(f"{name} {version(name)}" for name in libraries)
    print(f"Threads: {arguments.threads}. Python {platform.python_version()}, {versions}.")
    bench = Bench(arguments.table, arguments.threads)
    with threadpool_limits(arguments.threads):
        for name in arguments.only:
            parts[name](bench)


if __name__ == "__main__":
    main()
