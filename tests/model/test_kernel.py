from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import random_model, random_patients, random_schema, random_trees

from riskglass.model import riskmodel, sums
from riskglass.model.kernel import BLOCK, FEW_ROWS
from riskglass.model.parts import LEAF, Curve, Trees, affine


def by_hand(trees, columns, starts):
    total = np.zeros((len(columns), trees.outputs))
    for row, x in enumerate(columns):
        for node in starts:
            while trees.column[node] != LEAF:
                value = x[trees.column[node]]
                left = (
                    trees.missing_left[node] if np.isnan(value) else value <= trees.threshold[node]
                )
                node = trees.left[node] if left else trees.right[node]
            total[row] += trees.value[node]
    return total


def grown(rows, *, seed=0, **shape):
    columns = random_patients(random_schema(5), rows, seed=seed)
    return random_trees(np.random.default_rng(seed), columns, range(5), **shape), columns


@given(
    seed=st.integers(0, 999),
    rows=st.sampled_from([1, FEW_ROWS - 1, FEW_ROWS, BLOCK, BLOCK + 1]),
    depth=st.sampled_from([0, 1, 4, 20]),
    outputs=st.sampled_from([1, 3]),
)
def test_total_is_the_sum_of_the_leaves_reached_to_the_last_bit(seed, rows, depth, outputs):
    trees, columns = grown(rows, seed=seed, count=4, depth=depth, outputs=outputs)
    assert np.array_equal(trees.total(columns), by_hand(trees, columns, trees.starts))


@given(seed=st.integers(0, 999), rows=st.sampled_from([0, 1, 10, 60]), outputs=st.integers(1, 3))
def test_numpy_and_the_compiled_kernels_agree_to_the_last_bit(seed, rows, outputs):
    trees, columns = grown(60, seed=seed, count=20, depth=seed % 7, outputs=outputs)
    rng, pieces = np.random.default_rng(seed), seed % 5 + 1
    curve = Curve(
        column=0,
        breaks=np.sort(rng.normal(size=pieces - 1)),
        origins=rng.normal(size=pieces),
        coefficients=rng.normal(size=(pieces, seed % 4 + 1, outputs)),
    )
    x = np.concatenate([rng.normal(size=rows), curve.breaks, [np.nan, 1e200]])
    found = []
    for compiled in (False, True):
        with patch.object(sums, "_worth_compiling", return_value=compiled):
            found.append((trees.total(columns[:rows]), curve.at(x)))
    np.testing.assert_equal(*found)


def test_rows_reach_the_foot_of_a_very_deep_tree():
    depth = 40
    split = np.arange(2 * depth + 1) % 2 == 0
    split[-1] = False
    node = np.arange(len(split))
    ladder = Trees(
        starts=[0],
        column=np.where(split, 0, LEAF),
        threshold=node // 2,
        left=node + 1,
        right=node + 2,
        missing_left=np.zeros(len(node)),
        value=(node // 2)[:, None],
    )
    x = np.arange(depth + 1.0)[:, None]
    assert np.array_equal(ladder.total(x), x)
    assert (ladder.total(np.full((50, 1), np.nan)) == depth).all()


def test_a_row_scores_the_same_alone_and_in_any_batch_or_layout():
    trees, columns = grown(300, count=30, depth=6)
    together = trees.total(columns)
    alone = np.concatenate([trees.total(row[None]) for row in columns])
    assert np.array_equal(together, alone)
    assert np.array_equal(together[::-2], trees.total(np.asfortranarray(columns)[::-2]))
    assert trees.total(columns[:0]).shape == (0, 1)


@pytest.mark.parametrize("some", [slice(3), slice(4, 9), slice(1, None, 3), slice(0)])
def test_a_slice_sums_only_those_trees(some):
    trees, columns = grown(40)
    assert np.array_equal(trees.total(columns, some), by_hand(trees, columns, trees.starts[some]))


@pytest.mark.parametrize("rows", [3, 50])
def test_too_few_columns_are_refused(rows):
    trees, columns = grown(rows)
    with pytest.raises(ValueError, match="more than the 1 columns given"):
        trees.total(columns[:, :1])


@pytest.mark.parametrize("breaks", [0, 1, 2, 6, 255])
@pytest.mark.parametrize("degree", [0, 3])
def test_a_curve_is_the_polynomial_of_each_values_piece(breaks, degree):
    rng = np.random.default_rng(breaks)
    curve = Curve(
        column=0,
        breaks=np.sort(rng.normal(size=breaks)),
        origins=rng.normal(size=breaks + 1),
        coefficients=rng.normal(size=(breaks + 1, degree + 1, 2)),
    )
    x = np.concatenate([curve.breaks, rng.normal(0, 2, 30), [np.nan]])[::-1]
    expected = [
        np.polyval(curve.coefficients[piece, ::-1], np.nan_to_num(at - curve.origins[piece]))
        for at, piece in zip(x, np.searchsorted(curve.breaks, x), strict=True)
    ]
    assert np.array_equal(curve.at(x)[1:], expected[1:])
    assert np.isnan(curve.at(x)[0]).all() == (degree > 0)


@pytest.mark.parametrize("shape", [(1, 1), (7, 1), (64, 1), (23, 5), (70, 64), (300, 33)], ids=str)
def test_a_layer_gives_a_row_the_same_bits_wherever_it_stands(shape):
    rng = np.random.default_rng(0)
    x, weight, bias = (rng.normal(size=size) for size in ((200, shape[0]), shape, shape[1]))
    together = affine(x, weight, bias)
    np.testing.assert_allclose(together, x @ weight + bias, atol=1e-12)
    assert np.array_equal(together, [affine(row[None], weight, bias)[0] for row in x])


@pytest.mark.parametrize("kind", [{"network": True, "chained": True}, {"classes": 3}], ids=str)
def test_a_patient_has_the_same_risk_alone_and_in_a_batch(kind):
    model = random_model(derived=True, **kind)
    values = random_patients(model.variables, 130)
    assert np.array_equal(model.risk(values), [model.risk(row[None])[0] for row in values])


def test_threads_change_no_risk(monkeypatch):
    monkeypatch.setattr(riskmodel, "BATCH", 50)
    model = random_model(forest=True, derived=True)
    values = random_patients(model.variables, 420)
    assert np.array_equal(model.risk(values, jobs=3), model.risk(values))
