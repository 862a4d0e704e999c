from dataclasses import replace

import numpy as np
import pytest
from support.samples import plan_for, planted

from riskglass.core.errors import InputError
from riskglass.training.schemes import can_learn, inherited_plan, outer_splits
from riskglass.training.settings import resolve
from riskglass.training.splits import with_tuning_set

SCHEMES = [
    {"scheme": "nested", "repeats": 2},
    {"scheme": "holdout", "repeats": 3},
    {"scheme": "bootstrap", "repeats": 4},
    {"scheme": "holdout", "tuning": "split"},
    {"scheme": "site"},
    {"scheme": "time"},
]


def visits(rows=600):
    rng = np.random.default_rng(0)
    patient = rng.integers(0, rows // 2, rows)
    site = np.where(rng.random(rows) < 0.9, patient % 4, 0)
    return replace(
        planted(rows), patient=patient, site=site, time=rng.integers(2000, 2020, rows) * 1.0
    )


def splits_of(sample, **validation):
    return outer_splits(sample, plan_for(sample, validation=validation).validation, seed=0)


@pytest.mark.parametrize("validation", SCHEMES, ids=lambda each: each["scheme"])
def test_no_patient_is_on_both_sides_of_any_split(validation):
    sample = visits()
    *tested, final = splits_of(sample, **validation)
    assert final.rows.tolist() == list(range(600))
    assert all(len(outer.held_out) for outer in tested)
    for outer in (*tested, final):
        for split in (outer.whole, *outer.inner):
            assert not set(sample.patient[split.train]) & set(sample.patient[split.test])
        assert all({*s.train, *s.test} == set(outer.rows) for s in outer.inner)


def test_nested_folds_hold_each_row_out_once_a_repeat_and_share_their_fits():
    outers = splits_of(visits(), repeats=2)
    assert set(np.bincount(np.concatenate([outer.held_out for outer in outers]))) == {2}
    assert len({s.key for outer in outers for s in (outer.whole, *outer.inner)}) == 2 * 15 + 1


def test_a_holdout_takes_its_share_of_each_class():
    sample = planted(1000)
    held_out = splits_of(sample, scheme="holdout", holdout=0.2)[0].held_out
    assert len(held_out) == 200
    assert sample.response[held_out].sum() == pytest.approx(0.2 * sample.response.sum(), abs=1)


def test_each_site_is_held_out_whole():
    sample = visits()
    held = [outer.held_out.tolist() for outer in splits_of(sample, scheme="site")[:-1]]
    assert sorted(held) == sorted(np.flatnonzero(sample.site == s).tolist() for s in range(4))


def test_validation_by_time_trains_only_on_the_past():
    sample = visits()
    outer, _ = splits_of(sample, scheme="time")
    assert sample.time[outer.rows].max() < sample.time[outer.held_out].min()
    assert len(outer.held_out) / 600 == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("scheme", ["site", "time"])
def test_a_scheme_without_its_column_is_refused(scheme):
    with pytest.raises(InputError, match=f"name it with `{scheme}`"):
        splits_of(planted(), scheme=scheme)


def test_a_site_that_holds_every_event_is_refused():
    sample = planted()
    with pytest.raises(InputError, match="a training part lacks a level of 'ill'"):
        splits_of(replace(sample, site=sample.response), scheme="site")


def test_a_panel_in_which_everyone_is_seen_late_is_refused():
    sample = replace(planted(), patient=np.arange(400) % 100, time=np.arange(400) // 100 * 1.0)
    with pytest.raises(InputError, match="none is left to train on"):
        splits_of(sample, scheme="time")


def registry(rows=30_000, events=3000):
    sample = planted(rows)
    return replace(sample, response=(np.arange(rows) < events).astype(np.int64))


@pytest.mark.parametrize(
    ("sample", "sections", "expected"),
    [
        ({}, {}, ("holdout", 5, "race")),
        ({"rows": 24_000}, {}, ("nested", 4, "folds")),
        ({"rows": 24_000}, {"search": {"effort": "thorough"}}, ("nested", 5, "folds")),
        ({"events": 1500}, {}, ("nested", 4, "folds")),
        ({}, {"validation": {"scheme": "nested"}}, ("nested", 4, "folds")),
        ({}, {"validation": {"folds": 10}}, ("nested", 10, "folds")),
        ({}, {"validation": {"scheme": "holdout", "repeats": 2}}, ("holdout", 4, "folds")),
        ({}, {"validation": {"scheme": "time"}}, ("time", 5, "race")),
        ({}, {"search": {"time_budget": 600}}, ("holdout", 5, "split")),
        ({}, {"search": {"learners": ["ridge"]}}, ("holdout", 5, "split")),
    ],
)
def test_only_what_the_user_left_open_adapts_to_a_large_table(sample, sections, expected):
    search = {"effort": "standard", "learners": None, **sections.get("search", {})}
    found = plan_for(registry(**sample), **sections | {"search": search}).validation
    assert (found.scheme, found.folds, found.tuning) == expected


def test_many_rows_of_few_patients_are_no_large_table():
    sample = replace(registry(), patient=np.arange(30_000) // 30)
    assert plan_for(sample).validation.scheme == "nested"


def test_one_split_takes_three_fits():
    held, final = splits_of(visits(), scheme="holdout", holdout=0.2, tuning="split")
    splits = {s.key: len(s.train) for c in (held, final) for s in (c.whole, *c.inner)}
    assert sorted(splits.values()) == pytest.approx([384, 480, 600], abs=12)


def test_a_small_holdout_is_not_what_the_final_model_is_tuned_on():
    _, final = splits_of(visits(), scheme="holdout", holdout=0.05, tuning="split")
    assert len(final.inner[0].test) == pytest.approx(120, abs=12)


def test_a_tuning_set_without_events_cannot_be_learned_from():
    sample, rows = registry(100, events=10), np.arange(100)
    assert can_learn(sample, with_tuning_set(rows, rows % 5 == 0))
    assert not can_learn(sample, with_tuning_set(rows, rows >= 80))


@pytest.mark.parametrize(
    ("events", "learners", "expected"),
    [
        (600, None, ("holdout", "race")),
        (600, ("ridge",), ("holdout", "split")),
        (60, None, ("nested", "folds")),
    ],
)
def test_a_large_studys_scheme_is_handed_on_only_where_it_suits(events, learners, expected):
    study, part = plan_for(registry(), None, search={"effort": "standard"}), registry(3000, events)
    own = study.model_copy(
        update={"search": study.search.model_copy(update={"learners": learners})}
    )
    found = resolve(inherited_plan(own, part, from_patients=30_000), part).validation
    assert (found.scheme, found.tuning) == expected
    assert found.is_like(study.validation) == (events == 600)
