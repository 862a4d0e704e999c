from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.files import cells, codes, refusal, saved

from riskglass.read.dates import parse_date
from riskglass.read.tables import read_table
from riskglass.spec.data import ColumnSettings, Reading

FORMS = ["%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%d-%b-%Y", "%B %d, %Y", "%d%b%Y", "%a, %d %b %Y"]


@given(st.dates(date(1900, 1, 1), date(2100, 1, 1)), st.sampled_from(FORMS))
def test_a_date_in_any_form(day, form):
    assert parse_date(day.strftime(form), day_first=True).date() == day


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("3/14/2024 1:05 PM", datetime(2024, 3, 14, 13, 5)),
        ("01.02.2024", datetime(2024, 2, 1)),
        ("7/4/55", datetime(1955, 7, 4)),
        ("2/30/2024", None),
    ],
)
def test_month_first(text, moment):
    assert parse_date(text, day_first=False) == moment


def test_another_column_settles_the_order(tmp_path):
    table = read_table(saved(tmp_path, "seen,born\n01/02/2024,25/12/1960\n03/04/2024,n/a\n"))
    assert cells(table, "seen") == [datetime(2024, 2, 1), datetime(2024, 4, 3)]
    assert cells(table, "born") == [datetime(1960, 12, 25), None]


def test_ambiguous_dates_are_never_guessed(tmp_path):
    path = saved(tmp_path, "seen,age\n01/02/2024,50\n03/04/2024,60\n")
    table = read_table(path)
    assert (table.variables["seen"].kind, codes(table)) == ("text", ["ambiguous-dates"])
    assert "day_first" in refusal(path, columns={"seen": ColumnSettings(kind="date")})
    settled = read_table(path, reading=Reading(day_first=False))
    assert cells(settled, "seen")[0] == datetime(2024, 1, 2)


def test_compact_dates_and_time_zones_when_declared(tmp_path):
    path = saved(tmp_path, "seen,age\n20240131,50\n2024-01-31T10:00+02:00,60\n")
    table = read_table(path, columns={"seen": ColumnSettings(kind="date")})
    assert cells(table, "seen") == [datetime(2024, 1, 31), datetime(2024, 1, 31, 8)]
