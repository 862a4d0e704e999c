import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskglass.read.levels import LevelMatcher, find_levels, yes_or_no


def levels_of(texts):
    return list(dict.fromkeys(find_levels(dict.fromkeys(texts, 1)).values()))


def test_yes_and_no():
    assert [yes_or_no(text) for text in ("Yes", "Y", "1", "1.0", "TRUE ")] == [True] * 5
    assert [yes_or_no(text) for text in ("NO", "n", "0", "False")] == [False] * 4
    assert [yes_or_no(text) for text in ("2", "None", "", "pos")] == [None] * 4


@pytest.mark.parametrize(
    "ordered",
    [
        ["no", "yes"],
        ["none", "mild", "moderate", "severe"],
        ["never", "former", "current"],
        ["site 2", "site 10"],
        ["<5", "5-10", "11-20", ">20"],
        ["-2", "-1", "0", "1.5", "10"],
        ["stage I", "stage IIa", "stage IV", "stage V", "stage IX"],
        ["L", "M", "S"],
        ["AA", "Aa", "aa"],
    ],
)
def test_levels_have_a_natural_order(ordered):
    assert levels_of(ordered) == levels_of(ordered[::-1]) == ordered


def test_synonyms_merge_only_where_the_column_is_about_that():
    assert levels_of(["M", "male", "F", "Female", "other"]) == ["Female", "male", "other"]
    assert levels_of(["Y", "yes", "0", "no.", "no"]) == ["no", "yes"]
    assert levels_of(["M", "male", "S", "F"]) == ["F", "M", "male", "S"]


@given(
    st.lists(st.text("abc12 <-", min_size=1, max_size=4).map(str.strip), min_size=3), st.randoms()
)
def test_order_depends_on_neither_rows_nor_case(texts, random):
    texts = [*texts, "other"]
    messy = [random.choice([text, text.upper()]) for text in random.sample(texts, len(texts))]
    assert [level.lower() for level in levels_of(messy)] == levels_of(texts)


@pytest.mark.parametrize(
    ("levels", "spellings", "text", "position"),
    [
        (("female", "male"), {}, " M", 1),
        (("F", "M"), {}, "Woman", 0),
        (("0", "1"), {}, "yes", 1),
        (("1", "2"), {}, "2.0", 1),
        (("1", "2"), {}, "yes", None),
        (("yes", "no"), {"1": "yes", "2": "no"}, "2", 1),
        (("no", "yes"), {"1": "no", "2": "yes"}, "1", 0),
        (("no", "yes"), {"1": "no", "2": "yes"}, "0", None),
        (("L", "M", "S"), {}, "male", None),
        (("AA", "Aa", "aa"), {}, "aa", 2),
        (("AA", "Aa", "aa"), {}, "aA", None),
    ],
)
def test_matching_a_known_level(levels, spellings, text, position):
    assert LevelMatcher(levels, spellings).position(text) == position
