"""The rules rest on the wording of messages elsewhere, so these tests read that wording."""

import ast
import re
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

import riskglass
from riskglass.web.workbench.phrasing import CONTROLS, for_page

SOURCE = Path(riskglass.__file__).parent
# Whatever reads, checks, fits or validates for the workbench.
REACHED = [
    f"{package}/**/*.py"
    for package in [
        "clinical",
        "cohort",
        "evaluation",
        "execution",
        "learners",
        "read",
        "report/figures",
        "spec",
        "training",
    ]
]
# Only someone who gave one of these is told about it, and no page can give them.
NOT_ON_A_PAGE = re.compile(
    r"--(compare|update|scheduler|nthreads|memory-limit)|^--event\b|Both --outcome|Give --outcome"
)


def texts_in(path):
    """Every string but the docstrings, with a 1 for each value that is filled in."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    passed_over = {node.value for node in nodes if isinstance(node, ast.Expr)}
    passed_over |= {p for node in nodes if isinstance(node, ast.JoinedStr) for p in node.values}
    for node in nodes:
        if isinstance(node, ast.JoinedStr):
            yield "".join(p.value if isinstance(p, ast.Constant) else "1" for p in node.values)
        elif isinstance(node, ast.Constant) and node not in passed_over:
            yield str(node.value)


def refusal(name, **columns):
    with pytest.raises(riskglass.InputError) as raised:
        riskglass.derive(pd.DataFrame(columns), add=name)
    return str(raised.value)


@cache
def put_together():
    """Messages whose options are made of several strings."""
    return (
        refusal("lap", sex=[1, 2] * 6, waist=range(80, 92), triglycerides=range(100, 112)),
        refusal("bmi", height=range(60, 72), weight=range(100, 112)),
    )


@cache
def messages():
    paths = [path for pattern in REACHED for path in SOURCE.glob(pattern)]
    return (*(text for path in paths for text in texts_in(path)), *put_together())


def test_every_rule_still_has_a_message_to_reword():
    left, unused = messages(), []
    for option, control in CONTROLS:
        reworded = tuple(re.sub(option, control, message) for message in left)
        unused += [option] * (reworded == left)
        left = reworded
    assert unused == []


def test_no_page_is_left_naming_an_option():
    whole = [text for text in messages() if text.count('"') % 2 == 0]
    shown = [for_page(text) for text in whole if not NOT_ON_A_PAGE.search(text)]
    option = re.compile(r"(?<![\w-])--[a-z]")
    assert [text for text in shown if option.search(text) and "riskglass " not in text] == []


def test_a_coding_and_a_unit_are_asked_for_in_the_pages_own_terms():
    coding, unit = map(for_page, put_together())
    assert coding.endswith("beside sex, choose the column sex and type 1=...,2=...")
    assert unit.endswith("Say which by choosing the column weight and its unit beside weight.")
