import gzip
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support.files import cells, codes, ledger, refusal, sas7bdat, saved

from riskglass.read.tables import read_cells, read_table
from riskglass.spec.data import ColumnSettings


def spss(folder, columns, **metadata):
    pyreadstat.write_sav(pd.DataFrame(columns), folder / "clinic.sav", **metadata)
    return folder / "clinic.sav"


def xpt(folder, columns):
    pyreadstat.write_xport(pd.DataFrame(columns), folder / "clinic.xpt", file_format_version=5)
    return (folder / "clinic.xpt").read_bytes()


def test_spss_labels_order_and_missing_values(tmp_path):
    path = spss(
        tmp_path,
        {"q1": [2, 1, 9, 1], "q2": [80.5, 998, 999, -1], "seen": [date(2024, 1, 31)] * 4},
        column_labels={"q1": "Smoker", "q2": "Waist (cm)"},
        variable_value_labels={"q1": {1: "yes", 2: "no", 9: "not asked"}},
        missing_ranges={"q1": [9], "q2": [{"lo": 990, "hi": 999}, -1]},
    )
    table = read_table(path)
    smoker, waist = table.variables["q1"], table.variables["q2"]
    assert (smoker.label, smoker.levels) == ("Smoker", ("yes", "no"))
    assert (smoker.spellings, smoker.missing_codes) == ({"1": "yes", "2": "no"}, (9,))
    assert (waist.unit, set(waist.missing_codes)) == ("cm", {-1, 998, 999})
    assert cells(table, "q2") == [80.5, None, None, None]
    assert cells(table, "seen")[0] == datetime(2024, 1, 31)
    assert read_cells(path)["q1"].tolist() == ["no", "yes", "", "yes"]
    declared = read_table(path, columns={"q1": ColumnSettings(levels=("no", "yes"))})
    np.testing.assert_equal(declared.coded("q1"), [0, 1, np.nan, 1])


def test_blank_spss_text_is_missing_unless_labelled(tmp_path):
    columns = {"drug": ["a", "", "b"], "side": ["L", "", "L"]}
    labels = {"side": {"L": "left", "": "neither"}}
    table = read_table(spss(tmp_path, columns, variable_value_labels=labels))
    assert cells(table, "drug") == ["a", None, "b"]
    assert cells(table, "side") == ["left", "neither", "left"]


def test_labels_alone_do_not_make_a_category(tmp_path):
    columns = {
        "income": [10, 25, 40, 99],
        "pain": [0, 3, 7, 10],
        "ward": [1, 2, 3, 3],
        "sex": [0, 1, 0, 1],
    }
    labels = {
        "income": {99: "Refused"},
        "pain": {0: "no pain", 10: "worst"},
        "ward": {1: "north", 2: "south"},
        "sex": {0: "female", 1: "male"},
    }
    measures = {"pain": "scale", "ward": "nominal", "sex": "scale"}
    path = spss(tmp_path, columns, variable_value_labels=labels, variable_measure=measures)
    table = read_table(path)
    assert cells(table, "income") == [10, 25, 40, None]
    assert (cells(table, "pain"), codes(table)) == ([0, 3, 7, 10], ["partly-labelled"])
    assert table.variables["ward"].levels == ("north", "south", "3")
    assert table.variables["sex"].levels == ("female", "male")


@pytest.mark.parametrize("version", [11, 15])
def test_stata_repeated_labels_and_extended_missing_values(tmp_path, version):
    frame = pd.DataFrame({"cause": [1, 2, 3], "crp": [1.015, "a", "b"]})
    pyreadstat.write_dta(
        frame,
        tmp_path / "clinic.dta",
        version=version,
        variable_value_labels={"cause": {1: "heart", 2: "other", 3: "other"}},
        missing_user_values={"crp": ["a", "b"]},
    )
    table = read_table(tmp_path / "clinic.dta")
    assert cells(table, "cause") == ["heart", "other (2)", "other (3)"]
    assert cells(table, "crp") == [1.015, None, None]
    assert ledger(table) == {"Missing code .a": (2,), "Missing code .b": (3,)}


def test_stata_single_precision_reads_as_typed(tmp_path):
    pd.DataFrame({"glucose": np.float32([5.6, 6.1])}).to_stata(tmp_path / "clinic.dta")
    assert cells(read_table(tmp_path / "clinic.dta"), "glucose") == [5.6, 6.1]


def test_xpt_zero_is_zero_and_special_missing_values_are_counted(tmp_path):
    content = xpt(tmp_path, {"DRINKS": [0, 2, 3, 3, 4, None], "SEX": list("MFMFMF")})
    for number, letter in ((b"\x41\x30", b"M"), (b"\x41\x40", b"L")):
        content = content.replace(number + bytes(6), letter + bytes(7))
    table = read_table(saved(tmp_path, gzip.compress(content), name="clinic.xpt.gz"))
    assert cells(table, "DRINKS") == [0, 2, None, None, None, None]
    assert ledger(table) == {"Missing code .L": (5,), "Missing code .M": (3, 4)}
    assert cells(table, "SEX") == list("MFMFMF")


def test_sas_short_numerics_and_special_missing_values(tmp_path):
    content = sas7bdat({"weight": (8, [70.1, "M", "N"]), "code": (3, [8, 1, 0])})
    table = read_table(saved(tmp_path, content, name="clinic.sas7bdat"))
    assert cells(table, "code") == [8, 1, 0]
    assert cells(table, "weight") == [70.1, None, None]
    assert ledger(table) == {"Missing code .M": (2,), "Missing code .N": (3,)}


def test_files_cut_short_are_refused(tmp_path):
    columns = {"A": np.arange(200) / 7, "B": np.arange(200) / 3}
    cut = saved(tmp_path, xpt(tmp_path, columns)[:-1000], name="cut.xpt")
    assert "cut.xpt ends in the middle of a row" in refusal(cut)
    cut = saved(tmp_path, spss(tmp_path, columns).read_bytes()[:-1000], name="cut.sav")
    assert "cut.sav could not be read as SPSS" in refusal(cut)


def test_a_real_spss_file(shared):
    table = read_table(shared / "data/formats/malaysia_workers_omega3.sav")
    assert table.frame.shape == (308, 49)
    assert table.variables["phy_act_cat"].levels == ("low", "moderate", "high")
    assert cells(table, "b1")[:2] == ["female", "male"]
    assert (table.variables["f6"].label, cells(table, "f6")[:2]) == ("Waist", [76, 112])


def test_a_real_xpt_file_agrees_with_an_independent_reader(shared):
    path = shared / "data/cdc/ALQ_F.xpt.gz"
    ours, theirs = read_table(path).frame, pd.read_sas(path, format="xport")
    np.testing.assert_allclose(ours, theirs, atol=1e-70)
    assert ours["ALQ120Q"].min() == 0
