"""A tree that splits only on the WC and BP features is shown as a map."""

import numpy as np

from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.analyses.risk_map_figures import false_positives, zone_rates
from riskglass.analyses.tree import map_section
from riskglass.clinical.riskmap import WAISTS
from riskglass.cohort.derivation import bind_all, sources_for
from riskglass.core.errors import InputError
from riskglass.core.records import Flags, Floats
from riskglass.core.transforms import column_sources
from riskglass.execution.workers import Workers
from riskglass.explain.riskmap import COLOURS, RiskMap, colour_of, map_of

_TOO_FEW = "There are under ten with all five components in each zone."
_NO_BLOOD = "It needs fasting glucose, triglycerides and HDL in the table."


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    found, held_out = map_of(primary.model.risk_model), primary.development.held_out
    if found is None:
        return None
    prevalence = np.array([fold.model.prevalence for fold in primary.development.folds])[:, 0]
    colour = colour_of(held_out.risk[:, 0], prevalence[held_out.fold])
    rates = zone_rates(held_out, colour, COLOURS, _by_sex(primary, found))
    rmrs, scored = _rmrs(primary, found), []
    for place, name in enumerate(COLOURS[1:], start=1):
        if rmrs is not None and (group := false_positives(held_out, colour == place, name, rmrs)):
            scored.append(group)
    why_not = _NO_BLOOD if rmrs is None else _TOO_FEW
    section = map_section(
        found, rates, scored, why_no_rmrs=why_not, informative=primary.model.beats_chance
    )
    results = {
        "prevalence": found.prevalence,
        "regions": [
            each.model_dump(exclude={"outlines", "label", "room"}) for each in found.regions
        ],
        "held_out": rates,
        "false_positives": scored,
    }
    return AnalysisResult(section, results)


def _by_sex(primary: PrimaryAnalysis, found: RiskMap) -> dict[str, Flags]:
    """Everyone, then each sex: the one input of WC that has two values."""
    dataset = primary.cohort.dataset
    sources = column_sources(len(primary.model.schema.predictors), primary.model.risk_model.steps)
    groups = {"All": np.ones(len(dataset), dtype=bool)}
    for raw in sorted({raw for column in found.wc.inputs for raw in sources[column]}):
        variable, values = primary.model.schema.predictors[raw], dataset.values[:, raw]
        codes = np.unique(values[~np.isnan(values)])
        for code in codes if len(codes) == 2 else ():
            name = variable.levels[int(code)] if variable.levels else f"{code:g}"
            groups[f"{variable.title}: {name}"] = values == code
    return groups


def _rmrs(primary: PrimaryAnalysis, found: RiskMap) -> Floats | None:
    suffix = next(suffix for suffix, waists in WAISTS.items() if waists == found.waists)
    name, table = f"rmrs{suffix}", primary.cohort.table
    if name in table.variables:
        return table.coded(name)
    try:
        (score,) = bind_all([name], sources_for(table, [name], primary.plan), primary.plan)
    except InputError:
        return None
    return score.values(table)
