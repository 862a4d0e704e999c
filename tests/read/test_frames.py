from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from support.files import cells

from riskglass.read.tables import read_table

DAY = datetime(2024, 1, 31)


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (pd.Series([True, False]), "categorical", ["True", "False"]),
        (pd.Series([True, None], dtype="boolean"), "categorical", ["True", None]),
        (pd.Series([3, None], dtype="Int64"), "numeric", [3, None]),
        (pd.Series([1.5, None], dtype="double[pyarrow]"), "numeric", [1.5, None]),
        (pd.Series([5.1, 1.234], dtype="float32"), "numeric", [5.1, 1.234]),
        (pd.Series([1.0, np.inf, -np.inf]), "numeric", [1, None, None]),
        (pd.Series([0.0, 2.0], dtype="Sparse[float]"), "numeric", [0, 2]),
        (pd.Series([1.234, "2,5", None, Decimal("7.10")]), "numeric", [1.234, 2.5, None, 7.1]),
        (pd.Series(["a ", pd.NA], dtype="string"), "categorical", ["a", None]),
        (pd.Series([2.0, None, 1.0], dtype="category"), "categorical", ["2", None, "1"]),
        (pd.Series([DAY, None]), "date", [DAY, None]),
        (pd.Series([DAY]).dt.tz_localize("Etc/GMT+1"), "date", [DAY.replace(hour=1)]),
        (pd.Series([None, None]), "numeric", [None, None]),
    ],
)
def test_each_dtype(values, kind, expected):
    table = read_table(values.to_frame("x"))
    assert (table.variables["x"].kind, cells(table, "x")) == (kind, expected)


def test_a_declared_order_is_kept():
    levels = pd.Categorical(["b", "z", "a"], categories=["z", "unused", "a", "b"])
    assert read_table(pd.DataFrame({"x": levels})).variables["x"].levels == ("z", "a", "b")


def test_any_names_and_index_and_the_frame_is_unchanged():
    frame = pd.DataFrame(
        {0: [1.5, None], " sex ": ["M ", None], ("bp", 1): [1, None]}, index=[7, 7]
    )
    before = frame.copy(deep=True)
    table = read_table(frame)
    assert list(table.variables) == ["0", "sex", "bp 1"]
    assert table.frame.index.tolist() == [1, 2]
    pd.testing.assert_frame_equal(frame, before)
