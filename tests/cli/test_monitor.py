import json
import sys

import pytest
from support.arrivals import fitted, training, visits
from support.registries import challenge

from riskglass.cli.app import main
from riskglass.study.upkeep.registry import Registry


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fitted().save("model.riskglass")
    training().to_csv("old.csv", index=False)
    (new := visits(150)).to_csv("new.csv", index=False)
    new.assign(waist=new.waist / 2.54).to_csv("inches.csv", index=False)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["riskglass", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        said = capsys.readouterr()
        return ended.value.code, " ".join((said.out + said.err).split())

    return run


def test_the_exit_status_tells_quiet_from_drift_and_bad_input(run):
    assert run("monitor model.riskglass new.csv")[0] == 0
    assert run("monitor model.riskglass inches.csv")[0] == 3
    assert run("monitor model.riskglass inches.csv --map waist=waist:in")[0] == 0
    status, said = run("monitor model.riskglass new.csv --map waist")
    assert status == 2
    assert "as NAME=COLUMN" in said


def test_validate_refuses_another_unit_and_never_replaces_its_own_model(run, tmp_path):
    status, said = run("validate model.riskglass inches.csv --out out")
    assert (status, (tmp_path / "out").exists()) == (2, False)
    assert "waist=waist:in" in said
    fitted().save("out/model.riskglass")
    for command in ("validate", "monitor"):
        assert "would destroy out" in run(f"{command} out new.csv --out out --overwrite")[1]


def test_a_registry_from_the_command_line(run):
    assert run("registry start clinic --model model.riskglass --trained-on old.csv")[0] == 0
    status, said = run("registry tend clinic old.csv --json")
    assert (status, json.loads(said)["retraining"]["status"]) == (0, "waiting")
    challenge(Registry("clinic"))
    assert run("registry confirm clinic 2 --by A") == (0, "Version 2 is now served.")
    assert run("monitor clinic new.csv")[0] == 0
    assert run("registry rollback clinic --by B")[0] == 0
    assert "version 1 rolled-back (B)" in run("registry list clinic")[1]
