"""The reference lists the codes that the source raises, and no others."""

import ast
import re

from support.manual import ROOT

CODE = r"[a-z]+(?:-[a-z]+)*"
PAGE = (ROOT / "docs/reference/findings.md").read_text(encoding="utf-8")
LISTED = re.findall(f"`({CODE})`", " ".join(re.findall(r"^- (.*?):", PAGE, flags=re.M)))
NODES = [
    node for path in ROOT.glob("src/**/*.py") for node in ast.walk(ast.parse(path.read_bytes()))
]


def texts(nodes):
    return {node.value for node in nodes if isinstance(node, ast.Constant)}


def test_every_code_that_a_finding_is_made_with_is_listed_once():
    raised = set()
    for call in (node for node in NODES if isinstance(node, ast.Call)):
        if ast.unparse(call.func).lower().endswith("finding"):
            raised |= texts([*call.args[:1], *(k.value for k in call.keywords if k.arg == "code")])
    assert len(raised) > 50
    assert raised - set(LISTED) == set()
    assert len(LISTED) == len(set(LISTED))


def test_every_listed_code_is_in_the_source():
    assert set(LISTED) - texts(NODES) == set()
