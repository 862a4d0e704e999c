import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.transforms import Bbox
from support.reports import binary, multiclass

from riskglass.figures.performance import whole_counts

FIXED_MARGINS = ("flow", "roc", "calibration", "decision", "confusion", "subgroups", "nomogram")


@given(st.lists(st.lists(st.integers(0, 500), min_size=3, max_size=3), min_size=1, max_size=3))
def test_averaged_counts_are_rounded_to_their_total(thirds):
    exact = np.array(thirds) / 3
    counts = whole_counts(exact)
    assert (counts.sum(axis=1) == np.rint(exact.sum(axis=1))).all()
    assert (np.abs(counts - exact) <= 1).all()


def test_the_confusion_matrix_puts_cases_found_first():
    run = binary()
    held, table = run.development.held_out, run.tables["figure_confusion"]
    positive, ill = held.risk[:, 0] >= held.threshold, held.outcome == 1
    assert table.iloc[0].tolist() == ["yes", (ill & positive).sum(), (ill & ~positive).sum()]


@pytest.mark.parametrize("run", [binary, multiclass])
def test_nothing_runs_off_a_figure(run):
    for display in (each for name, each in run().figures.items() if name in FIXED_MARGINS):
        with display.figure() as figure:
            drawn = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer())
        page = Bbox.from_bounds(0, 0, *display.size).padded(0.01)
        assert page.contains(*drawn.min), display.name
        assert page.contains(*drawn.max), display.name
