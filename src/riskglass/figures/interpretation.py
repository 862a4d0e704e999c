"""The explanation figures of a report, in reading order."""

from riskglass.explain.interpretation import Interpretation
from riskglass.figures.contributions import beeswarm, importance_bars
from riskglass.figures.display import Display


def displays(interpretation: Interpretation) -> list[Display]:
    return [importance_bars(interpretation.explanation), beeswarm(interpretation.explanation)]
