import csv
import gzip
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.files import cells, codes, ledger, refusal, saved

from riskglass.read import delimited
from riskglass.read.batches import ReadMode
from riskglass.read.sources import open_table
from riskglass.read.tables import read_cells, read_table
from riskglass.spec.data import Reading

CLEAN = "id,age,sex,bmi\nP1,54,female,27.5\nP2,61,male,31.25\nP3,47,female,22\n"
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_OTHERWISE = {
    "semicolons": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "sep line": "sep=;\n" + GERMAN,
    "title": "Clinic audit, March, all wards\n\n" + GERMAN,
    "padded title": "Clinic audit,,,\nExported,2024-03-01,,\n,,,\n" + CLEAN,
    "band": "Patient,,Body,\n" + CLEAN,
    "comments": "# made by the lab\n" + HEADER + ROWS[0] + "# ward 2\n" + "".join(ROWS[1:]),
    "units": HEADER + ",years,,kg/m2\n" + "".join(ROWS),
    "labels": HEADER + "Patient,Age at entry,Sex,Body mass index\n" + "".join(ROWS),
    "rules": HEADER + "---,---,---,---\n" + "".join(ROWS),
    "repeated header": HEADER + ROWS[0] + HEADER + "".join(ROWS[1:]),
    "empty rows": HEADER + "\n" + ROWS[0] + ", ,,\n" + "".join(ROWS[1:]) + "\n\n",
    "totals": CLEAN + "Total,162,,80.75\nMean,54,,26.9\n",
    "footnote": CLEAN + "\nSource: the ward register,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "separators after rows only": HEADER + "".join(ROWS).replace("\n", ",,\n"),
    "empty first column": "".join("," + line for line in (HEADER, *ROWS)),
}


@pytest.mark.parametrize("form", SAVED_OTHERWISE)
def test_a_file_saved_otherwise_reads_the_same_and_every_line_is_accounted_for(tmp_path, form):
    content = SAVED_OTHERWISE[form]
    clean = read_table(saved(tmp_path, CLEAN)).frame
    table = read_table(saved(tmp_path, content))
    pd.testing.assert_frame_equal(table.frame.set_axis(clean.index), clean)
    skipped = [line for e in table.ledger if e.action == "line-skipped" for line in e.lines]
    lines = sorted([int(table.form["header_line"]), *table.frame.index, *skipped])
    assert lines == list(range(1, 1 + (len(content.splitlines()) if skipped else 4)))


@given(
    separator=st.sampled_from(",;\t|"),
    title=st.sampled_from([[], [["Audit of ward 3, 2024; draft"]], [["St. Mary's"], []]]),
    rows=st.lists(
        st.tuples(
            st.sampled_from(["1,5", "12,25", "3.5", "7"]),
            st.sampled_from(["a; b", "c, d", 'said "no"', "x|y", "two\nlines", "O'Neil", ""]),
            st.sampled_from(["54", "1,25", ""]),
        ),
        min_size=1,
        max_size=5,
    ),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, separator, title, rows, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([*title, ["crp", "remark", "age"], *rows])
    written = read_cells(saved(tmp_path_factory.getbasetemp(), text.getvalue()))
    assert list(written) == ["crp", "remark", "age"]
    assert list(written.itertuples(index=False)) == rows


@pytest.mark.parametrize("name", ["Größe", "Insulin (µU/mL)", "âge", "año – día"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_the_encoding_is_found_and_shown(tmp_path, name, encoding):
    table = read_table(saved(tmp_path, GERMAN.replace("bmi", name), encoding=encoding))
    assert name in table.variables
    assert table.form["encoding"] == encoding
    assert ("encoding-assumed" in codes(table)) == (encoding == "cp1252")


@given(st.text(st.characters(min_codepoint=0xA1, categories=["L", "S"]), min_size=1, max_size=3))
def test_valid_utf8_is_never_taken_for_another_encoding(tmp_path_factory, word):
    path = saved(tmp_path_factory.getbasetemp(), CLEAN.replace("P2", word))
    assert read_cells(path)["id"].iloc[1] == word


@pytest.mark.parametrize(
    ("heading", "encoding"),
    [("나이", "cp949"), ("年龄", "gbk"), ("Возраст", "cp1251"), ("Ηλικία", "cp1253")],
)
def test_another_script_gets_a_warning_that_shows_the_guess(tmp_path, heading, encoding):
    path = saved(tmp_path, f"{heading},bmi\n54,27\n61,30\n", encoding=encoding)
    (finding,) = read_table(path).findings
    assert (finding.severity, 'reading={"encoding"' in finding.remedy) == ("warning", True)
    assert heading.encode(encoding).decode("cp1252") in finding.message
    assert heading in read_table(path, reading=Reading(encoding=encoding)).variables


def test_the_guess_is_shown_by_common_words_and_never_by_a_name(tmp_path):
    rows = "Müller,Ulm\n" * 6 + "Weber,Ulm\n" * 50
    for more, shown in (("", "'ü'"), ("Weber,Köln\n" * 50, "'Köln'")):
        path = saved(tmp_path, f"name,town\n{rows}{more}\x1a", encoding="cp1252")
        assert read_table(path).findings[0].message.endswith(f"which gives {shown}.")


def test_bytes_that_are_not_western_are_refused_with_the_setting(tmp_path):
    message = refusal(saved(tmp_path, "n,town\n1,Łódź\n2,Šťáhlavy\n", encoding="cp1250"))
    assert "is not text in the encoding cp1252" in message
    assert 'reading={"encoding"' in message


@pytest.mark.parametrize("word", ["Größe", "SÃO JOÃO", "päätös", "þýðing", "µg/m³", "x ———— y"])
def test_western_words_are_not_taken_for_another_script(tmp_path, word):
    path = saved(tmp_path, f"{word},bmi\n54,27\n61,30\n", encoding="cp1252")
    assert next(iter(read_table(path).variables)) == word


def test_settings_override_what_is_found(tmp_path):
    path = saved(tmp_path, "a:b\n나이:성별\n54:여\n", encoding="cp949")
    table = read_table(path, reading=Reading(encoding="cp949", separator=":", header_line=2))
    assert cells(table, "성별") == ["여"]
    assert "not text in the encoding utf-8" in refusal(path, reading=Reading(encoding="utf-8"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "P4,50,male,27,5\n" * 9, r"line 5 (which starts 'P4') has 5 cells"),
        (HEADER + "P0,50,male\n" + "".join(ROWS) + "P4,50\n", "Other such lines: 6"),
        (HEADER + "P0,50,5,male,27,5\n" + "".join(ROWS), "line 2 (which starts 'P0') has 6"),
        (CLEAN.replace("P2", '"P2'), "line 3: a quotation mark"),
        ("".join(ROWS), "line 1: this looks like a patient"),
        ("1,2.5\n3,4.5\n", "line 1: this looks like a patient"),
        ("age,Sex,age \n1,m,2\n", "more than one column called 'age'"),
        (HEADER, "has no rows of patients"),
        (" \n", "is empty"),
        (b"\x00\x01\x02\x03", "not a table"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, content, message):
    assert message in refusal(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("# of teeth,age\n28,50\n20,70\n", 2),
        ("id,age\n#1,50\n#2,70\n", 2),
        ("health,age\ngood,50\naverage,70\n", 2),
        ("age,bmi,sex\nold,heavy,male\n50,22,male\n", 2),
        ("id,age,sex\nP1,50,male\nP2,,\n", 2),
        ("id,0,30,60\nP1,90,140,120\n", 1),
        ("age\n50\n60\n", 2),
        ("sex,smoker\nmale,yes\n", 1),
        ("a,b,c,d,e\n1,,,,\n", 1),
    ],
)
def test_no_patient_is_taken_for_a_title_or_a_total(tmp_path, content, rows):
    table = read_table(saved(tmp_path, content))
    assert (len(table.frame), ledger(table).keys() - {"Unreadable value read as missing"}) == (
        rows,
        set(),
    )


def test_a_header_on_two_lines(tmp_path):
    path = saved(tmp_path, "id,age,BP,,weight\n,,systolic,diastolic,(kg)\n1,50,120,80,70\n")
    table = read_table(path)
    assert list(table.variables) == ["id", "age", "BP systolic", "BP diastolic", "weight"]
    assert table.variables["weight"].unit == "kg"


def test_an_unnamed_column_is_named_and_reported(tmp_path):
    table = read_table(saved(tmp_path, ",age,sex\n0,50,m\n1,60,f\n"))
    assert (next(iter(table.variables)), codes(table)) == ("column 1", ["unnamed-column"])


def test_cells_as_written_are_indexed_by_line(tmp_path):
    path = saved(tmp_path, 'Audit\nid;note;crp\n007;"two\nlines";<0,5\n\n008;NA;\n')
    written = read_cells(path)
    assert written.to_numpy().tolist() == [["007", "two\nlines", "<0,5"], ["008", "NA", ""]]
    assert written.index.tolist() == read_table(path).frame.index.tolist() == [3, 6]


@pytest.mark.parametrize("content", ["crp\n2,5\n1,5\n", "crp;Age, years\n2,5;50\n1,5;60\n"])
def test_a_decimal_comma_is_not_taken_for_the_separator(tmp_path, content):
    assert cells(read_table(saved(tmp_path, content)), "crp") == [2.5, 1.5]


@pytest.mark.parametrize(
    "rest",
    [
        '"f\nP3,52,m\nP4,53,f\n\n',
        '"f\nP3,52,m\nP4,53,f\nSource: the ward\n',
        '"f\n\nP3,52,m\n\nP4,53,"f"\n',
        '"f\n\nP3,52,m\n# ward 2\nP4,53,f"\n',
        '"f\n# ward 2\n# bay 1\n"P3",52,m\n',
        '"fem',
    ],
)
def test_a_stray_quotation_mark_never_swallows_patients(tmp_path, rest):
    path = saved(tmp_path, f"id,age,sex\nP1,50,m\nP2,51,{rest}")
    assert "line 3: a quotation mark opens a cell" in refusal(path)


@pytest.mark.parametrize("end", ["", "\n", " \n", "\n\x1a"])
def test_a_note_may_have_paragraphs(tmp_path, end):
    path = saved(tmp_path, f'id,age,note\nP1,50,"a\nb"\nP2,51,"pain, ""mild""\n\nno cough"{end}')
    assert read_cells(path)["note"].tolist() == ["a\nb", 'pain, "mild"\n\nno cough']


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("word", ["P2", "Zoë", "서울", "Łódź", "Москва", "🦷"])
def test_wide_text_is_recognised(tmp_path, encoding, word):
    path = saved(tmp_path, CLEAN.replace("P2", word), encoding=encoding)
    assert read_cells(path)["id"].iloc[1] == word


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("examined", range(200, 204))
def test_a_character_cut_in_two_does_not_hide_the_encoding(
    tmp_path, monkeypatch, encoding, examined
):
    monkeypatch.setattr(delimited, "_BYTES_AT_ONCE", examined)
    path = saved(tmp_path, f"town,n\n{'서울🦷' * 90},1\n", encoding=encoding)
    raw = open_table(path, Reading(), ReadMode(streamed=True)).whole()
    assert raw.columns[0].cells.texts == ["서울🦷" * 90]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("streamed", [False, True])
def test_the_first_accent_may_come_on_the_last_line(tmp_path, monkeypatch, encoding, streamed):
    monkeypatch.setattr(delimited, "_BYTES_AT_ONCE", 200)
    text = "town,n\nNew\vYork,1\n" + "Ulm,1\n" * 300 + "Köln,1\n"
    path = saved(tmp_path, text, encoding=encoding)
    raw = open_table(path, Reading(), ReadMode(streamed=streamed)).whole()
    assert ("Köln" in raw.columns[0].cells.texts, raw.form["encoding"]) == (True, encoding)


@pytest.mark.parametrize("control", "\x01\v\f\x1a\x1b\x7f")
def test_a_control_character_is_no_sign_of_another_encoding(tmp_path, control):
    table = read_table(saved(tmp_path, CLEAN.replace("P2", f"P{control}2") + ROWS[0] * 20))
    assert (table.form["encoding"], codes(table)) == ("utf-8", [])


def test_rows_in_two_encodings_get_a_warning_that_shows_it(tmp_path):
    content = "id,town\n1,Köln\n".encode("utf-8-sig") + "2,Köln\n".encode("cp1252")
    assert "'ï»¿id'" in read_table(saved(tmp_path, content)).findings[0].message


def test_a_nul_is_refused_with_its_line(tmp_path):
    assert "line 3 has a NUL" in refusal(saved(tmp_path, CLEAN.replace("P2", "P2\0")))


def test_accents_apart_from_their_letters_give_the_same_levels(tmp_path):
    path = saved(tmp_path, "id,sex\n1,ma\u0308nnlich\n2,weiblich\n")
    assert cells(read_table(path), "sex") == ["männlich", "weiblich"]


@pytest.mark.parametrize(
    "rows", ["1.015\t7\n" * 200 + "1,02\t7\n" * 3, "1.015\t7\n1.020\t7.5\n1,02\t7\n"], ids=len
)
def test_stray_commas_do_not_turn_fractions_into_thousands(tmp_path, rows):
    assert "'1.015' could have a decimal mark" in refusal(saved(tmp_path, f"gravity\tph\n{rows}"))
