from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskglass.core.errors import InputError
from riskglass.spec.file import make_plan, plan_text, read_plan

NAMES = st.text(max_size=8) | st.sampled_from(
    ['a."b"', "[x]", "허리 (cm)", "a\\b", "#", "\x1b\x7f"]
)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
COLUMN = st.fixed_dictionaries(
    {}, optional={"label": NAMES, "missing_codes": st.lists(NUMBERS | NAMES, max_size=3)}
)
CRITERION = st.fixed_dictionaries(
    {"column": NAMES},
    optional={"above": NUMBERS | st.dates(), "keep": st.lists(NAMES, min_size=1, max_size=2)},
)
SETTINGS = st.fixed_dictionaries(
    {"outcome": NAMES},
    optional={
        "event": NAMES,
        "predictors": st.lists(NAMES, max_size=3),
        "seed": st.integers(0, 2**40),
        "columns": st.dictionaries(NAMES, COLUMN, max_size=3),
        "eligibility": st.lists(CRITERION, max_size=2),
        "reading": st.just({"separator": "\t", "decimal": ","}),
        "search": st.just({"grids": {"forest": {"depth": [2, 0.5, True]}, "ridge": {}}}),
    },
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("plans") / "study.toml"


@given(settings=SETTINGS)
def test_a_written_plan_reads_back_equal(path, settings):
    plan = make_plan(**settings)
    path.write_text(plan_text(plan), encoding="utf-8")
    assert read_plan(path) == plan


def test_defaults_are_written_and_a_criterion_can_be_added_below_them(path):
    text = plan_text(make_plan(outcome="ill"))
    assert "seed = 0" in text
    path.write_text(text + '[[eligibility]]\ncolumn = "seen"\nabove = 2020-01-31\n')
    assert read_plan(path).eligibility[0].above == date(2020, 1, 31)


def test_a_file_from_notepad_finds_its_data_beside_it(path):
    path.write_bytes(b'\xef\xbb\xbfoutcome = "ill"\r\nevent = 1\r\ndata = "in/a.csv"\r\n')
    plan = read_plan(path)
    assert (plan.event, plan.data) == ("1", str(path.parent.resolve() / "in" / "a.csv"))


def test_true_is_a_level_like_any_other(path):
    path.write_text('outcome = "ill"\nevent = true\n[[eligibility]]\ncolumn = "a"\nkeep = [false]')
    plan = read_plan(path)
    assert (plan.event, plan.eligibility[0].keep) == ("true", ("false",))


def test_overrides_replace_single_keys(path):
    path.write_text('outcome = "ill"\nseed = 3\n[reading]\nsheet = "A"\ndecimal = ","')
    plan = read_plan(path, seed=None, event="x", reading={"sheet": "B"})
    assert (plan.seed, plan.event, plan.reading.sheet, plan.reading.decimal) == (3, "x", "B", ",")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "outcome is not set"),
        ("outcome = mets", r"not valid TOML: .*line 1"),
        ('outcome = "a"\nformat = 2\nnovel = 1', "format = 2, from a newer riskglass"),
        ('outcome = "a"\nexlude = []', "exlude is not a setting. Did you mean 'exclude'"),
        ('outcome = "a"\nexclude = "b"', "exclude = 'b' is not allowed: it should be a list"),
        ('outcome = "a"\nseed = -1', "seed = -1 is not allowed: .* greater than or equal to 0"),
        ('outcome = "a"\n[reading]\nseed = 1', r"Move seed above the first \[section\]"),
        ('outcome = "a"\n[columns.bp]\nunti = "x"', "columns.bp.unti .* Did you mean 'unit'"),
        ('outcome = "a"\n[columns.BL.PD.avg]\nunit = "mm"', "Quote a name with a dot in it"),
        ('outcome = "a"\n[columns.bp]\nkind = "x"', "kind = 'x' .* 'numeric', 'categorical'"),
        ('outcome = "a"\n[eligibility]\ncolumn = "a"', r"\[\[eligibility\]\]"),
        (
            'outcome = "a"\n[[eligibility]]\ncolumn = "a"\nabove = "old"',
            r"eligibility \(entry 1\)\.above = 'old' .* it should be a valid number\.$",
        ),
    ],
)
def test_a_mistake_gets_one_message_that_names_it(path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message) as error:
        read_plan(path)
    assert "study.toml" in str(error.value)


def test_a_file_that_is_absent_or_not_text(path):
    with pytest.raises(InputError, match="Could not read"):
        read_plan(path.with_name("absent.toml"))
    path.write_bytes('outcome = "é"'.encode("utf-16"))
    with pytest.raises(InputError, match="Save it again as UTF-8"):
        read_plan(path)


def test_a_new_effort_or_budget_replaces_what_the_old_ones_led_to(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(
        'outcome = "ill"\nvalidation.instability = 0\n'
        '[search]\neffort = "standard"\ntrials = 0\ntime_budget = 30\nfinished = ["LightGBM"]\n'
    )
    assert read_plan(path, search={}).search.finished == ("LightGBM",)
    assert read_plan(path, search={"time_budget": 600}).search.finished is None
    thorough = read_plan(path, search={"effort": "thorough"})
    assert (thorough.search.trials, thorough.validation.instability) == (None, None)
