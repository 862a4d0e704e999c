import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from support.reports import binary

from riskglass.report.figures.flow import participant_flow
from riskglass.report.figures.performance import whole_counts


@given(st.lists(st.lists(st.integers(0, 500), min_size=3, max_size=3), min_size=1, max_size=3))
def test_averaged_counts_are_rounded_to_their_total(thirds):
    exact = np.array(thirds) / 3
    counts = whole_counts(exact)
    assert (counts.sum(axis=1) == np.rint(exact.sum(axis=1))).all()
    assert (np.abs(counts - exact) <= 1).all()


def test_the_confusion_matrix_puts_cases_found_first():
    run = binary()
    held, table = run.development.held_out, run.tables["figure_confusion"]
    positive, ill = held.risk[:, 0] >= held.threshold, held.response == 1
    assert table.iloc[0].tolist() == ["yes", (ill & positive).sum(), (ill & ~positive).sum()]


@pytest.mark.parametrize("name", ["W" * 90, "血清肌酐浓度" * 8, "a long name " * 9])
def test_a_long_outcome_stays_in_its_box(name):
    with participant_flow(binary().results.flow, name).figure() as figure:
        renderer, (axes,) = FigureCanvasAgg(figure).get_renderer(), figure.axes
        text = next(each for each in axes.texts if "yes: " in each.get_text())
        assert text.get_window_extent(renderer).x1 < axes.patches[-1].get_window_extent(renderer).x1
