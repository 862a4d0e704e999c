"""The Python reference, and the signatures that it is made from."""

import inspect
import runpy
from functools import partial

import pytest
from support.manual import ROOT

import riskglass
from riskglass.explain.explanation import Explanation
from riskglass.spec.keywords import PaperKeywords
from riskglass.spec.plan import Plan
from riskglass.study.monitor import monitor
from riskglass.study.validate import Validation, validate

SCRIPT = runpy.run_path(str(ROOT / "scripts" / "make_python_reference.py"))


def test_the_reference_is_up_to_date():
    written = SCRIPT["PAGE"].read_text(encoding="utf-8")
    assert written == SCRIPT["page"](), "Run python scripts/make_python_reference.py"


def test_a_parameter_that_is_not_described_stops_the_reference():
    def shuffled(data, *, times=3):
        """Shuffle."""

    with pytest.raises(ValueError, match="does not describe \\['times'\\]"):
        list(SCRIPT["function_entry"]("shuffled", shuffled))


def test_no_public_callable_has_a_double_star():
    public = [getattr(riskglass, name) for name in riskglass.__all__] + [Validation, Explanation]
    members = [each for kind in public for _, each in inspect.getmembers(kind, inspect.isfunction)]
    own = [
        each
        for each in (*filter(inspect.isfunction, public), *members)
        if each.__module__.startswith("riskglass")
    ]
    assert {riskglass.fit, riskglass.Model.validate} <= {*own}
    assert [each for each in own if "**" in str(inspect.signature(each))] == []


@pytest.mark.parametrize("name", ["fit", "inspect", "run_study"])
def test_every_key_of_a_study_is_a_parameter(name):
    assert PaperKeywords.__annotations__.keys() | {"data"} == Plan.model_fields.keys()
    assert inspect.signature(getattr(riskglass, name)).parameters.keys() >= {*Plan.model_fields}


@pytest.mark.parametrize("function", [validate, monitor])
def test_a_method_has_the_parameters_of_its_function_and_passes_each_on(function, monkeypatch):
    method = getattr(riskglass.Model, function.__name__)
    own, theirs = ([*inspect.signature(f).parameters.values()][1:] for f in (method, function))
    assert [(p.name, p.kind, p.default) for p in own] == [
        (p.name, p.kind, p.default) for p in theirs
    ]
    given = {each.name: object() for each in own}
    name = f"{function.__module__}.{function.__name__}"
    monkeypatch.setattr(name, lambda model, data, **more: {"data": data, **more})
    assert method(None, **given) == given


@pytest.mark.parametrize(
    "call",
    [
        partial(riskglass.fit, "a.csv", "ill"),
        partial(riskglass.inspect, "a.csv"),
        partial(riskglass.validate_score, "a.csv", "score", "ill"),
    ],
)
def test_a_mistyped_key_gets_a_suggestion(call):
    with pytest.raises(riskglass.InputError, match="Did you mean 'horizon'"):
        call(horizn=5)
