"""What a fit and a validation both offer: their report, in a notebook or piece by piece."""

from abc import ABC, abstractmethod

import pandas as pd

from riskglass.core.findings import Finding
from riskglass.report.document import Document, Verdict
from riskglass.report.figures.display import Display
from riskglass.report.page import notebook_html
from riskglass.study.publishing import draw


class Reported(ABC):
    @property
    @abstractmethod
    def findings(self) -> tuple[Finding, ...]: ...

    @property
    @abstractmethod
    def verdict(self) -> Verdict: ...

    @property
    @abstractmethod
    def report(self) -> Document: ...

    @property
    def figures(self) -> dict[str, Display]:
        """The report's figures by name, such as "roc". In a notebook each shows itself."""
        return self.report.figures

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """What tables/ holds, by name, such as "table1"."""
        return self.report.frames

    def _repr_html_(self) -> str:
        return notebook_html(self.report, draw(list(self.figures.values())))
