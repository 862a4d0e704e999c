import json
import pickle
import tomllib

import pandas as pd
import pytest

import riskglass
from riskglass.cli.terminal import for_terminal
from riskglass.core.errors import InputError
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import joined, setting, settings_in, worded
from riskglass.web.controls import as_control


def everywhere(text):
    return [for_terminal(text), worded(text, as_control), worded(text), text]


def test_each_reader_is_told_in_their_own_terms():
    assert everywhere("Use " + setting("id", "pid") + ".") == [
        "Use --id pid.",
        "Use “Patient ID” on the outcome page (choose “pid”).",
        'Use id = "pid" in study.toml.',
        'Use id="pid".',
    ]


def test_a_setting_with_no_option_or_control_is_a_line_of_the_study_file():
    terminal, page, *_ = everywhere(setting("validation.tuning", "split"))
    assert terminal == 'tuning = "split" under [validation] in study.toml'
    assert page == 'tuning = "split" under [validation] in “Other settings” on the design page'


def test_a_generated_control_is_named_with_its_own_words_for_the_value():
    assert worded(setting("validation.scheme", "site"), as_control) == (
        "“Test the model by” under “Validation” on the design page (give “Holding out each site”)"
    )
    assert "(give “5”)" in worded(setting("prevalence", 0.05), as_control)
    assert "“Joined tables” on the files page" in worded(setting("join.labs.required"), as_control)


@pytest.mark.parametrize("name", ["--id", "{x}", "{0}", "%s", 'a "b".c', "under [reading]", "é\\1"])
def test_users_text_is_never_taken_for_a_setting(name):
    said = f"'{name}' is odd."
    assert everywhere(said) == [said] * 4
    named = setting("columns.kind", "numeric", of=name)
    assert all(text.startswith(said) for text in everywhere(joined([said, named])))
    line, table = worded(named).removesuffix(" in study.toml").split(" under ", 1)
    assert tomllib.loads(f"{table}\n{line}") == {"columns": {name: {"kind": "numeric"}}}


def test_a_stored_finding_is_readable_and_can_be_worded_again():
    found = column_finding("leak", ["days"], "It leaks.", "Use " + setting("exclude", ["days"]))
    stored = found.model_dump_json()
    assert json.loads(stored)["remedy"] == 'Use exclude = ["days"] in study.toml'
    read = Finding.model_validate_json(stored)
    assert len({read, found}) == 1
    assert for_terminal(read.text) == "It leaks. Use --exclude days"


def test_a_finding_stored_by_an_earlier_version_shows_as_it_was():
    stored = {"code": "identifier", "severity": "note", "domain": "predictors", "columns": ["a"]}
    stored |= {"message": "It was left out.", "remedy": "Give it as --id."}
    read = Finding.model_validate(stored)
    assert everywhere(read.remedy) == ["Give it as --id."] * 4
    assert read.model_dump(mode="json") == stored


def test_an_error_keeps_its_settings_between_processes():
    error = pickle.loads(pickle.dumps(InputError("Add " + setting("overwrite", True))))
    assert for_terminal(str(error)) == "Add --overwrite"


def test_a_map_is_named_as_each_function_takes_it():
    table = pd.DataFrame({"height": range(60, 72), "weight": range(100, 112), "y": [0, 1] * 6})
    with pytest.raises(InputError) as alone:
        riskglass.derive(table, add="bmi")
    assert "--map weight=weight:UNIT" in for_terminal(str(alone.value))
    with pytest.raises(InputError) as in_a_study:
        riskglass.inspect(table, outcome="y", derive={"add": ["bmi"]})
    assert settings_in(str(in_a_study.value))[0].path == ("derive", "map", "weight")
