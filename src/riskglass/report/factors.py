"""The blocks on exploratory and confirmatory factor analysis."""

from collections.abc import Iterator, Sequence
from itertools import combinations, compress

import numpy as np
import pandas as pd

from riskglass.core.records import Flags
from riskglass.core.wording import listed, number, percent
from riskglass.figures.loadings import loadings
from riskglass.report.cells import p_stated, plain
from riskglass.report.document import Block, Heading, Paragraph, Row, Table
from riskglass.stats.confirmatory import Confirmed
from riskglass.stats.factors import Factors
from riskglass.stats.uncertainty import ChiSquared

_AS_ONE = 0.95


def _test(test: ChiSquared) -> str:
    return f"χ² = {number(test.chi_squared, 1)} on {test.df} df, {p_stated(test.p)}"


def _heywood(flags: Flags, titles: Sequence[str]) -> Iterator[Block]:
    if flags.any():
        text = (
            f"The factors leave no variance of its own to {listed([*compress(titles, flags)])}. "
            "The solution lies on a boundary, so its loadings and tests are doubtful."
        )
        yield Paragraph(text, "caution", lead="Heywood case.")


def explored(
    found: Factors, titles: Sequence[str], patients: int, adequacy: float, sphericity: ChiSquared
) -> Iterator[Block]:
    yield Heading("Exploratory")
    shares = np.square(found.loadings).mean(axis=0)
    yield Paragraph(
        f"Maximum likelihood with varimax rotation, on {patients:,} patients with complete values. "
        f"The Kaiser–Meyer–Olkin adequacy is {number(adequacy)} (under 0.5 is too low), and "
        f"Bartlett’s test gives {_test(sphericity)}. The factors carry {percent(shares.sum())} of "
        f"the variance. A small P means that more are needed: {_test(found.fit)}."
    )
    yield from _heywood(found.heywood, titles)
    names = [f"Factor {at} ({percent(share)})" for at, share in enumerate(shares, start=1)]
    size = np.abs(found.loadings)
    order = np.lexsort((-size.max(axis=1), size.argmax(axis=1)))
    table = pd.DataFrame(found.loadings, list(titles), names).iloc[order]
    caption = (
        "Each measurement’s correlation with each factor, and each factor’s share of variance."
    )
    yield loadings("factors_explored", "Exploratory factor loadings", caption, table)


def confirmed(
    found: Confirmed, titles: Sequence[str], factors: Sequence[str], patients: int
) -> Iterator[Block]:
    yield Heading("Confirmatory")
    fit = f"Against a perfect fit, {_test(found.fit)}."
    yield Paragraph(
        f"Maximum likelihood with correlated factors, on {patients:,} patients with complete "
        f"values. {fit if found.fit.df else 'With no degrees of freedom, its fit is untested.'} "
        "A structure that was chosen after exploring these same patients is not confirmed by them."
    )
    yield from _heywood(found.heywood, titles)
    if (np.abs(np.triu(found.correlations, 1)) > _AS_ONE).any():
        yield Paragraph("Two of the factors are so alike that they may be one.", "caution")
    table = pd.DataFrame(found.loadings, list(titles), list(factors))
    caption = "Standardised loadings. Empty cells were held at zero."
    yield loadings("factors_confirmed", "Confirmatory factor loadings", caption, table[table != 0])
    rows = [
        Row(["Comparative fit index", plain(found.cfi, 3), "0.95 or more"]),
        Row(["Root mean square error of approximation", plain(found.rmsea, 3), "0.06 or less"]),
        Row(["Standardised root mean square residual", plain(found.srmr, 3), "0.08 or less"]),
        *(
            Row([f"Correlation of {one} and {other}", plain(found.correlations[a, b]), ""])
            for (a, one), (b, other) in combinations(enumerate(factors), 2)
        ),
    ]
    header = ["Measure", "Value", "Good fit (Hu and Bentler)"]
    yield Table("factors_fit", "Fit of the stated factors", header, rows, prose=(0, 2))
