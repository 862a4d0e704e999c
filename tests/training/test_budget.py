import time

import pytest

from riskglass.spec.procedure import Search
from riskglass.training import budget


def searched(monkeypatch, timings, rows, columns):
    """The seconds of a budget of 120 that pass before the search must stop."""
    monkeypatch.setattr(budget.timeit, "repeat", lambda *_, **__: timings)
    started, size = time.monotonic(), {"rows": rows, "cells": rows * columns}
    return (
        budget.search_deadline(Search(time_budget=120), started=started, jobs=2, **size) - started
    )


def test_a_wide_table_leaves_half_of_two_minutes_to_the_search(monkeypatch):
    assert searched(monkeypatch, [0.1] * 5, 70_000, 237) > 60


def test_a_slow_machine_shortens_the_search_and_a_moments_load_does_not(monkeypatch):
    usual, slow, moment = (
        searched(monkeypatch, timings, 5000, 20)
        for timings in ([0.1] * 5, [0.2] * 5, [0.9, 0.1, 0.1, 0.1, 0.1])
    )
    assert moment == pytest.approx(usual)
    assert 120 - slow == pytest.approx(2 * (120 - usual))
