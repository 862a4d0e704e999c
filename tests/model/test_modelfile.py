import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskglass
from riskglass.model.file import FORMAT, read_model, write_model

SAVED = Path(__file__).parent / "saved"
LATEST = SAVED / f"format-{FORMAT}.riskglass"


def edited(tmp_path, name, change):
    path = tmp_path / "edited.riskglass"
    with ZipFile(LATEST) as source, ZipFile(path, "w") as target:
        for each in source.namelist():
            document = json.loads(source.read(each))
            if each == name:
                change(document)
            target.writestr(each, json.dumps(document))
    return path


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_model_of_every_format_still_gives_the_risks_that_it_gave(version):
    """These files are never remade. A new format adds one."""
    patients = pd.read_csv(SAVED / f"format-{version}.csv")
    risk = riskglass.load(SAVED / f"format-{version}.riskglass").predict(patients).table.risk
    np.testing.assert_allclose(risk, patients.risk, rtol=0, atol=1e-12)


def test_saving_changes_nothing(tmp_path):
    model, card = read_model(LATEST)
    write_model(model, card, tmp_path / "again")
    again = read_model(tmp_path / "again")
    assert [part.model_dump_json() for part in again] == [
        model.model_dump_json(),
        card.model_dump_json(),
    ]


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    path = edited(
        tmp_path, "manifest.json", lambda d: d.update(format=FORMAT + 1, written_by="9.0")
    )
    with pytest.raises(riskglass.ModelFileError, match=r"saved by riskglass 9\.0.*Upgrade"):
        riskglass.load(path)


def first_trees(document):
    return next(member["trees"] for member in document["members"] if "trees" in member)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: first_trees(d)["left"].__setitem__(0, 10**7), "a branch leaves its tree"),
        (lambda d: first_trees(d)["right"].__setitem__(0, 0), "a branch leaves its tree"),
        (lambda d: first_trees(d)["column"].__setitem__(0, 999), "column that does not exist"),
        (lambda d: d["weights"].pop(), "each member needs one weight"),
        (lambda d: d["calibrator"].update(slope=3.0), "no longer gives the risks"),
        (lambda d: d.pop("steps"), "steps"),
    ],
)
def test_an_altered_model_is_refused_with_the_cause(tmp_path, change, cause):
    with pytest.raises(riskglass.ModelFileError, match=f"is damaged.*{cause}"):
        riskglass.load(edited(tmp_path, "model.json", change))


@pytest.mark.parametrize("content", [b"", b"age,sex\n", LATEST.read_bytes()[:2000]], ids=len)
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(riskglass.ModelFileError, match="damaged or is not a riskglass model"):
        riskglass.load(tmp_path / "model")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(riskglass.ModelFileError, match=r"Could not read the model.*nowhere"):
        riskglass.load(tmp_path / "nowhere")


@given(
    place=st.integers(-400, 400) | st.integers(0, LATEST.stat().st_size - 1), bit=st.integers(0, 7)
)
def test_a_flipped_bit_is_refused_or_harmless(tmp_path_factory, place, bit):
    content = bytearray(LATEST.read_bytes())
    content[place] ^= 1 << bit
    path = tmp_path_factory.getbasetemp() / "flipped"
    path.write_bytes(content)
    try:
        model, _ = read_model(path)
    except riskglass.ModelFileError:
        return
    assert model.model_dump_json() == read_model(LATEST)[0].model_dump_json()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda d: d["calibrator"].update(link="cox"), "calibrator.link"),
        (lambda d: d["members"][0].update(gates=[0.0, 1.0]), "members.0.gates"),
        (lambda d: d["variables"]["outcome"].update(competing=["died"]), "outcome.competing"),
        (lambda d: d["steps"][0].update(operation="sine"), "steps.0.operation"),
    ],
)
def test_what_a_later_version_adds_is_refused_by_name(tmp_path, change, named):
    with pytest.raises(riskglass.ModelFileError, match=f"cannot compute.*{named}.*Upgrade"):
        riskglass.load(edited(tmp_path, "model.json", change))


def test_a_saved_published_model_still_gives_its_equations_risk():
    model = riskglass.load(SAVED / "format-2-published.riskglass")
    patient = pd.DataFrame({"size": ["large"], "nodes": [25], "chol": [50], "age": [45]})
    log_odds = -3.2 + 0.57 + 0.3 * 19 - 0.6
    assert model.risk(patient).item() == pytest.approx(1 / (1 + np.exp(-log_odds)), abs=1e-12)
    assert model.card.provenance == "published"
