import pandas as pd
import pytest
from typer.testing import CliRunner

from riskglass.cli.app import app
from riskglass.core.errors import InputError
from riskglass.read.tables import read_table

CLINIC = """\
id,b1,waist,sbp,dbp,f10,tg,hdl,note
007,1,104.50,140,90,6.1,2.0,0.9,n/a
008,2,70,110,70,4.8,0.9,1.6,"a, b"
009,2,90,135,70,,0.9,1.6,
"""
MAP = ["--map", "sex=b1:1=male,2=female", "--map", "glucose=f10:mmol/L"]


def run(*arguments):
    result = CliRunner().invoke(app, ["derive", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


@pytest.fixture
def clinic(tmp_path):
    (tmp_path / "clinic.csv").write_text(CLINIC)
    return tmp_path / "clinic.csv"


def test_the_cells_are_written_unchanged_with_one_column_for_each_name(clinic, tmp_path):
    output = run(clinic, "--add", "mets_atp3_2005,mets_idf", "--out", tmp_path / "out.csv", *MAP)
    added = (",mets_atp3_2005,mets_idf", ",yes,yes", ",no,no", ",,")
    expected = [line + cells for line, cells in zip(CLINIC.splitlines(), added, strict=True)]
    assert (tmp_path / "out.csv").read_text().splitlines() == expected
    assert "sex = 'b1' (1 is male, 2 is female); waist = 'waist' in cm" in output
    assert "without bp_treated, glucose_treated, lipid_treated" in output


def test_a_file_with_decimal_commas_can_be_read_back(tmp_path):
    (tmp_path / "in.csv").write_text("weight;height\n70,5;1,655\n80;1,8\n", encoding="cp1252")
    run(tmp_path / "in.csv", "--add", "bmi", "--out", tmp_path / "out.csv")
    expected = {"weight": [70.5, 80], "height": [1.655, 1.8], "bmi": [70.5 / 1.655**2, 80 / 1.8**2]}
    frame = read_table(tmp_path / "out.csv").frame.reset_index(drop=True)
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("out", "more", "message"),
    [
        ("out.csv", ["--map", "sex"], "as NAME=COLUMN"),
        ("out.csv", [*MAP, "--map", "sex=id"], "gives sex twice"),
        ("out.csv", [], "needs sex, glucose"),
        ("out.csv", [*MAP, "--insulin-cutoff", "9"], "used only by mets_egir"),
        ("out.csv", [*MAP, "--tooth-numbering", "palmer"], "fdi"),
        ("out.xlsx", MAP, "ending in .csv"),
        ("clinic.csv", [*MAP, "--overwrite"], "would destroy"),
    ],
)
def test_a_refusal_writes_nothing(clinic, tmp_path, out, more, message):
    with pytest.raises(InputError, match=message):
        run(clinic, "--add", "mets_idf", "--out", tmp_path / out, *more)
    assert list(tmp_path.iterdir()) == [clinic]
    assert clinic.read_text() == CLINIC


def test_the_list_gives_names_roles_and_units():
    output = run("--list")
    assert "mets_korean: Metabolic syndrome (Korean) needs: sex, waist, sbp" in output
    assert "glucose: mg/dL, mmol/L, g/L" in output
