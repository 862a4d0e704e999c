import pytest
from typer.testing import CliRunner

from riskglass.cli.app import app
from riskglass.core.errors import InputError
from riskglass.study.demo import DEMO_STUDY, PRACTICE_TABLES


def write_tables(folder, *more):
    command = ["demo", "--tables", "--out", str(folder), *more]
    return CliRunner().invoke(app, command, catch_exceptions=False)


def test_each_patient_is_in_one_practice_table_as_written(tmp_path):
    write_tables(tmp_path / "practice")
    header, *rows = DEMO_STUDY.with_suffix(".csv").read_text().splitlines()
    fitted, other, new = (
        (tmp_path / "practice" / name).read_text().splitlines() for name in PRACTICE_TABLES[:3]
    )
    assert fitted[0] == other[0] == header == f"{new[0]},raised_hba1c"
    assert fitted[1:] + other[1:] == rows[:-10]
    assert new[1:] == [row.rpartition(",")[0] for row in rows[-10:]]


def test_work_done_beside_the_tables_is_never_replaced(tmp_path):
    write_tables(tmp_path / "practice")
    study, table = tmp_path / "practice/study.toml", tmp_path / "practice/patients.csv"
    study.write_text("seed = 7")
    write_tables(tmp_path / "practice", "--overwrite")
    assert study.read_text() == "seed = 7"
    table.write_text("edited")
    with pytest.raises(InputError, match=r"'patients\.csv'.* nothing was replaced"):
        write_tables(tmp_path / "practice", "--overwrite")
    assert table.read_text() == "edited"
