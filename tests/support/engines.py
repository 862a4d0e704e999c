"""Tests that really run an extra: marked, and skipped where it is not installed."""

import os

import pytest

from riskglass.core.errors import InputError
from riskglass.learners.catalogue import LEARNERS


def marks_of(learner):
    return [pytest.mark.engines] if LEARNERS[learner].optional else []


def need(learner):
    try:
        LEARNERS[learner].require()
    except InputError as error:
        if os.environ.get("RISKGLASS_REQUIRE_ENGINES"):
            pytest.fail(str(error))
        pytest.skip(str(error))
