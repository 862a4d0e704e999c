"""An engine's model stays out of the model file, and opens only when trusted."""

from zipfile import ZipFile

import numpy as np
import pytest
from support.engines import saved_slope, stand_in
from support.samples import built, planted

from riskglass.core.errors import ModelFileError
from riskglass.model.card import ModelCard
from riskglass.model.engines import session
from riskglass.model.file import read_model
from riskglass.model.member import Member
from riskglass.study.model import Model, load

SLOPE = 0.123456789


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    member = Member(name="H2O", vote="logit", intercept=[0.0], engine=saved_slope(SLOPE))
    with stand_in(tmp_path_factory.mktemp("engine")):
        yield built(planted(60)).model.model_copy(update={"members": (member,)})


@pytest.fixture
def path(model, tmp_path, monkeypatch):
    card = ModelCard.model_construct()
    monkeypatch.setattr(ModelCard, "model_validate_json", lambda text: card)
    Model(model, card).save(tmp_path / "model.riskglass")
    return tmp_path / "model.riskglass"


@pytest.fixture
def no_engine(monkeypatch):
    monkeypatch.setattr(session.Session, "ask", lambda *_: pytest.fail("the engine was used"))


def test_the_model_file_has_the_hash_and_private_has_the_model(model, path):
    (kept,) = (path.parent / "private").iterdir()
    assert kept.read_text() == str(SLOPE)
    assert kept.parent.stat().st_mode & 0o077 == 0
    stored = ZipFile(path).read("model.json").decode()
    assert model.engines[0].sha256 in stored
    assert str(SLOPE) not in stored
    loaded, values = load(path.parent, trust=True).risk_model, planted(9).values
    assert not loaded.portable
    assert loaded.engines[0].saved == kept.read_bytes()
    np.testing.assert_array_equal(loaded.risk(values), model.risk(values))


def test_it_does_not_open_without_trust(path, no_engine):
    with pytest.raises(ModelFileError, match=r"saved by H2O AutoML.*any code.*add trust=True"):
        load(path)


def test_a_changed_or_absent_file_is_refused_before_the_engine_sees_it(path, no_engine):
    (kept,) = (path.parent / "private").iterdir()
    kept.write_text("0.5")
    with pytest.raises(ModelFileError, match=r"is not the file that .* was saved with"):
        read_model(path, trust=True)
    kept.unlink()
    with pytest.raises(ModelFileError, match=rf"needs its H2O AutoML model, .*{kept.name}"):
        read_model(path, trust=True)
