import copy

import pytest
from support.arrivals import fitted, visits
from support.planted import ward, ward_run

import riskglass
from riskglass.report.disclosure import refuse_identifiers


def test_a_run_has_a_model_and_answers_for_it():
    run, patients = ward_run(), ward().head(3)
    assert type(run.model) is riskglass.Model
    assert not isinstance(run, riskglass.Model)
    assert run.risk(patients).equals(run.model.risk(patients))
    assert run.explain(patients).values.equals(run.model.explain(patients).values)
    assert run.validated == run.model.card.validated
    assert copy.copy(run).model is run.model
    with pytest.raises(AttributeError, match="riks"):
        run.riks(patients)


def test_a_monitoring_folder_is_searched_for_patients_without_an_outcome(monkeypatch, tmp_path):
    def write(contents, *_, **__):
        refuse_identifiers({"a.csv": b"ZQ00007"}, contents.cohort, contents.plan)

    monkeypatch.setattr("riskglass.study.monitor.write_folder", write)
    new = visits(50).drop(columns="ill").assign(patient_id=[f"ZQ{row:05}" for row in range(50)])
    with pytest.raises(riskglass.InputError, match="'patient_id' on line 8"):
        fitted().monitor(new, out=tmp_path / "march")
