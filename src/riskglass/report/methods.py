"""The Methods paragraphs, written from what really ran."""

from collections.abc import Iterator

from riskglass.core.wording import counted, listed, percent
from riskglass.evaluation.results import ModelDevelopment, Results
from riskglass.explain.interpretation import Interpretation
from riskglass.learners.catalogue import LEARNERS
from riskglass.report.document import Paragraph
from riskglass.report.follow_up import (
    censoring_methods,
    hazard_ratio_methods,
    learner_methods,
    outcome_methods,
)
from riskglass.report.manuscript import in_sentence, paragraph
from riskglass.report.sampling import design_methods
from riskglass.report.simpler import fixed_methods, simpler_methods
from riskglass.spec.procedure import Search, Steps
from riskglass.training.components import CURVE_VARIANCE
from riskglass.training.ensemble import DEFAULT_MARGINS
from riskglass.training.imputation import IMPUTATIONS_FOR_A_MODEL

_METRICS = {"log_loss": "log loss", "brier": "Brier score", "auroc": "AUROC"}
_IMPUTATION = {
    "indicator": (
        "Missing predictor values were replaced by the training median or commonest level, with an "
        "indicator of missingness where ten or more were missing."
    ),
    "median": "Missing predictor values were replaced by the training median or commonest level.",
    "chained": (
        "Missing numbers were imputed by deterministic chained regression on the other predictors, "
        "without the outcome, and missing categories in training by the commonest level."
    ),
    "multiple": (
        "Within each training part, missing predictor values were imputed "
        f"{IMPUTATIONS_FOR_A_MODEL} times by chained equations that included the outcome "
        "(predictive mean matching for numbers, multinomial regression for categories), and each "
        "model was fitted to the imputations together, with each patient’s weight shared among "
        "them. In held-out and new patients the outcome was never used: a missing number was "
        "imputed by deterministic chained regression on the other predictors."
    ),
    "complete": (
        "Models were trained on complete cases. Incomplete rows were still scored in validation, "
        "with the training median in place of a missing number."
    ),
}
_CALIBRATION = {
    "platt": (
        "Risks were recalibrated on the log-odds of the {inner} predictions, with an intercept "
        "and a slope shrunk towards 1."
    ),
    "isotonic": "Risks were recalibrated by isotonic regression on the {inner} predictions.",
    "none": "Risks were not recalibrated.",
}
_LIBRARIES = {"python": "Python", "numpy": "NumPy", "scipy": "SciPy", "lightgbm": "LightGBM"}
_LIBRARIES |= {"xgboost": "XGBoost", "xgboost-cpu": "XGBoost", "optuna": "Optuna"}
_ONLY_IF_TRIED = {
    "lightgbm": "LightGBM", "xgboost": "XGBoost", "xgboost-cpu": "XGBoost", "optuna": ", tuned",
}  # fmt: skip


def _checked(results: Results) -> Iterator[str]:
    reasons = [
        f"{listed(names) if len(names) <= 4 else counted(len(names), 'column')} "
        f"({in_sentence(reason)})"
        for reason, names in results.left_out.items()
    ]
    if reasons:
        yield f"We did not use as predictors: {'; '.join(reasons)}."
    if cells := sum(sum(each.values()) for each in results.cells_changed.values()):
        yield (
            f"Data checks changed {counted(cells, 'cell')} in the columns used, as listed with "
            "the findings."
        )
    for found in results.findings:
        if found.code == "identifier-restarts":
            yield f"Patients were identified by {found.columns[0]} within {found.columns[-1]}."
    if results.patients_uncertain:
        yield "The number of patients is uncertain, as some identifiers had records of both sexes."


def _data(results: Results) -> Iterator[str]:
    outcome, schema, flow = results.outcome, results.variables, results.flow
    if results.population:
        yield f"The study population was: {results.population.rstrip('.')}."
    if results.follow_up:
        yield from outcome_methods(results)
    elif results.kind.has_event:
        yield f"The outcome was {outcome.title} (“{outcome.event}” against “{outcome.levels[0]}”)."
    else:
        order = "ordered " if outcome.ordered else ""
        yield (
            f"The outcome was {outcome.title}, with the {order}levels {listed(outcome.levels)}; "
            "the risk of each level was modelled."
        )
    if results.development and outcome.name in results.development.plan.derive.add:
        yield f"It was computed from the measurements by riskglass’s definition {outcome.name}."
    titles = [variable.title for _, variable in schema.modelled]
    yield f"We considered {counted(len(titles), 'candidate predictor')}: {listed(titles)}."
    if derived := [each.variable.title for each in schema.derived]:
        yield f"Of these, the model itself computes {listed(derived)} from the measurements."
    yield from _checked(results)
    if flow.patients != flow.rows_used:
        yield "Rows of one patient, and duplicate records, were never on both sides of a split."
    yield from design_methods(results)
    if size := results.sample_size:
        yield f"All eligible rows were used. {size.conclusion} {size.assumptions}"


def _missing_values(results: Results, development: ModelDevelopment) -> Iterator[str]:
    steps = development.plan.steps
    if any(each.columns[0].missing.high for each in results.characteristics.variables):
        yield _IMPUTATION[steps.imputation]
        tried = {row.choice.learner for row in development.leaderboard if row.choice}
        if steps.imputation == "indicator" and not all(LEARNERS[n].regression for n in tried):
            yield "Tree learners that can route such missing numbers themselves were left to do so."
        unless = ", and had no such indicator" if steps.imputation == "indicator" else ""
        if any(variable.levels for variable in results.variables.predictors):
            yield (
                f"Where a held-out or new patient’s category was unknown{unless}, the risk was "
                "averaged over its levels, weighted by their shares in training."
            )
    else:
        yield "No predictor value was missing."


def _columns(results: Results, steps: Steps) -> Iterator[str]:
    scale = "standard deviation" if steps.scaling == "standard" else "range"
    yield (
        f"For regression, numeric predictors were kept continuous, centred and scaled by their "
        f"{scale}, and categories were coded as indicators."
    )
    if steps.selects:
        ranker = "each learner itself"
        if steps.selector != "own":
            ranker = in_sentence(LEARNERS[steps.selector].title)
        how = {
            "rfe": "recursive elimination, with their number chosen by 3-fold cross-validation",
            "three_round": "rounds of elimination to ten, each followed by a search of subsets",
            "none": "recursive elimination",
        }[steps.selection]
        most = f", keeping at most {steps.max_predictors}" if steps.max_predictors else ""
        if steps.ranking == "built_in":
            ranker = f"the built-in importance of {ranker}"
        if steps.subsets == "nested":
            how = "rounds of recursive elimination, each keeping its best set of three to ten"
        yield f"Predictors were ranked with {ranker} and selected by {how}{most}."
        if metric := steps.selection_metric:
            yield f"Sets of predictors were judged by their {_METRICS.get(metric, metric)}."
    if steps.monotone:
        ways = zip(results.titles(list(steps.monotone)), steps.monotone.values(), strict=True)
        yield f"Risk was constrained to be {listed([f'{way} in {name}' for name, way in ways])}."
    if steps.curves:
        yield (
            f"Each curve ({listed(list(steps.curves))}) was replaced by the functional principal "
            f"components that carried {percent(CURVE_VARIANCE)} of its variance, with trapezoid "
            "weights over time."
        )
    if keep := steps.components:
        which = (
            f"the first {keep:g}" if keep >= 1 else f"those with {percent(keep)} of the variance"
        )
        yield f"The scaled predictors were replaced by principal components ({which})."


def _training_rows(steps: Steps) -> Iterator[str]:
    if steps.variance_filter:
        yield (
            f"The {percent(steps.variance_filter)} of training rows furthest from the centre were "
            "removed; no held-out row was."
        )
    if steps.kmeans_filter:
        yield (
            "Training rows that k-means placed in another class’s cluster were removed, retaining "
            f"at least {percent(steps.kmeans_filter)} of each class; no held-out row was. "
            "Each fit was then rescaled on all of its training rows."
        )
    if steps.outliers:
        yield (
            f"Training rows with a value more than {steps.outliers:g} standard deviations from "
            "its mean were removed; held-out rows never were."
        )
    if steps.undersample:
        yield (
            "Training rows were randomly undersampled to equal classes, and the predicted odds "
            "were then corrected for the sampling fraction."
        )
    else:
        yield "No correction for class imbalance was made."


def _combination(search: Search, candidates: int, *, judged: str) -> str:
    metric = f"{judged} {_METRICS[search.metric]}"
    if search.ensemble == "simplest":
        margin = DEFAULT_MARGINS[search.metric] if search.margin is None else search.margin
        return (
            f"Of the models whose {metric} was within {margin:g} of the best, the "
            "one that needed the fewest measurements was chosen."
        )
    if candidates == 1:
        return ""
    return {
        "best": f"The candidate with the best {metric} was chosen.",
        "greedy": f"Candidates were averaged on the log-odds by greedy selection on {metric}.",
    }.get(
        search.ensemble or "stack",
        f"Candidates were stacked on the log-odds, with non-negative weights that minimised the "
        f"{metric} and were shrunk towards prior weights.",
    )


def _search(results: Results, development: ModelDevelopment) -> Iterator[str]:
    search, validation = development.plan.search, development.plan.validation

    def named(status: str) -> list[str]:
        return sorted(
            in_sentence(row.name) for row in development.leaderboard if row.status == status
        )

    fitted = named("candidate")
    if beaten := named("beaten"):
        yield (
            "Candidates were first raced on subsamples of the training patients, which eliminated "
            f"{listed(beaten)}."
        )
    models = counted(len(fitted), "remaining candidate" if beaten else "candidate model")
    yield f"We fitted {'the ' if beaten else ''}{models}: {listed(fitted)}."
    yield from learner_methods(results, development)
    settings = {
        k: v for r in development.leaderboard if r.choice for k, v in r.choice.settings.items()
    }
    if most := settings.get("screened_to"):
        yield (
            f"Ridge and lasso regression had all predictors. The others had the {most} with most "
            "gain in a short run of boosting, which was repeated in each training set."
        )
    if controls := settings.get("controls_per_event"):
        yield (
            f"Each was fitted to every event and to {controls} randomly drawn non-events for each, "
            "weighted to stand for them all. Tuning, calibration and validation used every patient."
        )
    how = f"inner cross-validation of the {_METRICS[search.metric]}"
    if validation.splits:
        tuning = f"a tuning set (one in {validation.folds} of the training patients)"
        how = f"the {_METRICS[search.metric]} in {tuning}"
    yield f"Any penalty, depth or number of boosting rounds was chosen by {how}."
    if any(name.endswith(", tuned") for name in fitted):
        yield f"Tuned candidates had {counted(search.trials or 0, 'trial')} of an Optuna search."
    for learner, grid in search.grids.items():
        tried = [f"{key} ({', '.join(map(str, values))})" for key, values in grid.items()]
        yield f"The grid for {in_sentence(LEARNERS[learner].title)} covered {listed(tried)}."
    if failed := named("failed"):
        yield f"Fitting failed for {listed(failed)}."
    if unfinished := named("unfinished"):
        budget = f"of {search.time_budget:g} seconds " if search.time_budget else ""
        yield f"A time budget {budget}ended the search before {listed(unfinished)} had finished."
    judged = "tuning-set" if validation.splits else "cross-validated"
    yield _combination(search, len(fitted), judged=judged)
    inner = "tuning-set" if validation.splits else "out-of-fold"
    yield _CALIBRATION[development.plan.steps.calibration].format(inner=inner)


def _times_and_threshold(results: Results) -> Iterator[str]:
    if results.follow_up:
        yield (
            "The risk by any other time was that risk, recalibrated on the log-odds with an "
            "intercept and a slope for that time, and kept from falling as time passes."
        )
    if results.threshold is None:
        yield "Patients were classified by their most probable level."
    elif results.ranking_only:
        yield f"The classification threshold was {results.threshold.rule}."
    else:
        risk = percent(results.threshold.risk, 1)
        yield f"The classification threshold was a risk of {risk} ({results.threshold.rule})."


def _scheme(development: ModelDevelopment) -> str:
    """The validation scheme, to follow "validated by"."""
    plan, validation = development.plan, development.plan.validation
    repeats, share = validation.repeats or 1, percent(validation.holdout or 0)
    repeated = f", repeated {repeats} times" if repeats > 1 else ""
    return {
        "nested": f"nested {validation.folds}-fold cross-validation{repeated}",
        "holdout": f"holding out a random {share} of patients{repeated}",
        "bootstrap": f"the bootstrap, with {counted(repeats, 'resample')} of patients",
        "site": f"holding out sites ({plan.site}) in turn, in {development.tested_models} folds",
        "time": f"holding out about the latest {share} of rows by {plan.time}",
    }[validation.scheme]


def _validation(results: Results, development: ModelDevelopment) -> Iterator[str]:
    validation = development.plan.validation
    where = "done in the" if results.tested_once else "repeated within each"
    yield (
        f"The whole procedure was internally validated by {_scheme(development)}. "
        f"Every data-driven step above, from imputation to the threshold, was {where} "
        "training part, and the final model was then fitted to all patients."
    )
    if validation.tunes_on_holdout:
        yield "For that final fit alone, the held-out patients served as the tuning set."
    if results.bootstrapped:
        yield (
            "The AUROC, log loss, Brier score and calibration slope were corrected for optimism by "
            "Harrell’s method, with out-of-bag intervals stretched to cover the correction. Other "
            f"measures and all curves use the out-of-bag patients of {development.tested_models} "
            "resamples."
        )
    yield from measures(results)
    if development.tested_models > 1:
        yield (
            "AUROCs were computed within each held-out part and averaged, and intervals were "
            "widened for the overlap between training parts."
        )
    if found := development.stability:
        yield (
            f"Instability was assessed by rebuilding the final model’s candidates on "
            f"{counted(found.resamples, 'bootstrap resample')}."
        )


def measures(results: Results) -> Iterator[str]:
    """How performance was measured, on any cohort."""
    each = results.kind.phrases.each_view
    of_risks = (
        "; calibration by its intercept, slope, lowess curve and integrated calibration index; "
        "overall accuracy by the Brier score and log loss; and clinical utility by decision curves"
    )
    surveyed = results.design and results.design.units
    yield (
        "We assessed discrimination by the area under the ROC curve (AUROC)"
        f"{'' if results.ranking_only else of_risks}{each}. The 95% confidence intervals (CI) are "
        f"analytic, {'and follow the design' if surveyed else 'with the patient as the unit'}."
    )
    yield from censoring_methods(results)
    if results.comparator:
        yield f"The model was compared, on the same patients, with {results.comparator.name}."
    if results.subgroups:
        yield f"Performance was also estimated by {listed([g.title for g in results.subgroups])}."


def software(results: Results, seed: int | None) -> str:
    versions = dict(results.versions)
    own = versions.pop("riskglass")
    tried = (
        " ".join(row.name for row in results.development.leaderboard) if results.development else ""
    )
    for library, sign in _ONLY_IF_TRIED.items():
        if sign not in tried and not (sign == "LightGBM" and "Additive" in tried):
            versions.pop(library, None)
    others = ", ".join(f"{_LIBRARIES.get(name, name)} {v}" for name, v in versions.items())
    seeded = "" if seed is None else f" and random seed {seed}"
    return (
        f"We used riskglass {own} ({others}){seeded}. The SHA-256 fingerprint of the analysed data "
        f"begins {results.fingerprint[:16]}."
    )


def _explained(results: Results, interpretation: Interpretation | None) -> str:
    if interpretation is None or not results.informative:
        return ""
    if results.ranking_only:
        return "The model was explained by permutation importance in held-out patients."
    found, correlated, more = interpretation.explanation, interpretation.correlated, ""
    if correlated.groups:
        listed = "; ".join(group.listed for group in correlated.groups)
        more += f" Shapley values were also computed with these predictors as groups: {listed}."
    if correlated.conditional:
        more += " Conditional Shapley values were estimated with a Gaussian copula."
    return (
        f"The final model was explained by {'exact' if found.exact else 'sampled'} interventional "
        f"Shapley values of the risk in {counted(len(found.patients), 'patient')}, and by "
        f"permutation importance in held-out patients.{more}"
    )


def methods(
    results: Results, development: ModelDevelopment, interpretation: Interpretation | None = None
) -> list[Paragraph]:
    steps = development.plan.steps
    prepared = (
        *_missing_values(results, development),
        *_columns(results, steps),
        *_training_rows(steps),
    )
    built = (*prepared, *_search(results, development))
    if development.plan.terms:
        built = tuple(fixed_methods(results, development))
    closing = (
        *hazard_ratio_methods(development.hazard_ratios),
        _explained(results, interpretation),
        software(results, development.plan.seed),
    )
    return [
        paragraph(*_data(results)),
        paragraph(*built, *_times_and_threshold(results)),
        paragraph(*_validation(results, development), *closing),
        *([paragraph(*simpler_methods(results, development))] if development.simpler else []),
    ]
