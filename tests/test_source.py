"""Rules that hold for the whole source."""

import ast
import re
from collections import Counter
from functools import cache
from pathlib import Path

import typer

import riskglass
from riskglass.cli.app import app
from riskglass.cli.terminal import for_terminal
from riskglass.core.messages import STUDY_KEYS, Setting, setting
from riskglass.spec.plan import Plan
from riskglass.web.controls import CONTROLS

SOURCE = Path(riskglass.__file__).parent


@cache
def nodes():
    paths = sorted(SOURCE.rglob("*.py"))
    trees = {path.relative_to(SOURCE): ast.parse(path.read_text("utf-8")) for path in paths}
    return [(path, node) for path, tree in trees.items() for node in ast.walk(tree)]


def is_setting(node):
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "setting"


def named_keys():
    first = (node.args[0] for _, node in nodes() if is_setting(node))
    return {each.value for each in first if isinstance(each, ast.Constant)}


def names_an_option(text):
    """A whole command may have options, in backticks or in a file's comment. So may argv."""
    prose = re.sub(r"`(riskglass|dask) [^`]*`|^#.*|\A--[a-z-]+\Z", "", text, flags=re.M)
    return bool(re.search(r"(?<![\w-])--[a-z]", prose))


def test_no_two_classes_share_a_name():
    names = Counter(node.name for _, node in nodes() if isinstance(node, ast.ClassDef))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_no_message_below_the_command_line_names_an_option():
    assert names_an_option("Give it as --id.")
    skipped = {node.value for _, node in nodes() if isinstance(node, ast.Expr)}
    skipped |= {p for _, node in nodes() if isinstance(node, ast.JoinedStr) for p in node.values}
    found = []
    for path, node in nodes():
        if isinstance(node, ast.Constant | ast.JoinedStr) and node not in skipped:
            parts = getattr(node, "values", [node])
            text = "".join(str(getattr(part, "value", "")) for part in parts)
            if path.parts[0] != "cli" and names_an_option(text):
                found.append(f"{path}:{node.lineno}")
    assert found == []


def test_no_f_string_flattens_a_setting():
    filled = [(path, node.value) for path, node in nodes() if isinstance(node, ast.FormattedValue)]
    assert [f"{path}:{node.lineno}" for path, node in filled if is_setting(node)] == []


def test_every_setting_that_a_message_or_a_page_names_exists():
    def options(command):
        inner = getattr(command, "commands", {}).values()
        return {name for each in command.params for name in each.opts}.union(*map(options, inner))

    schema, known = Plan.model_json_schema(), options(typer.main.get_command(app))
    assert len(named_keys()) > 30
    for key in named_keys() | STUDY_KEYS | set(CONTROLS):
        shown = for_terminal(setting(key))
        assert shown in known or "study.toml" in shown, key
        if Setting(key=key).in_study:
            section, _, name = key.partition(".")
            field = schema["properties"][section]
            if name:
                (kind,) = re.findall(r"\$defs/(\w+)", str(field))
                assert name in schema["$defs"][kind]["properties"], key


def test_every_control_is_on_a_page():
    pages = "".join(path.read_text("utf-8") for path in SOURCE.glob("web/templates/workbench/*"))
    labels = [part for label, _, _ in CONTROLS.values() for part in label.split("” and “")]
    assert [label for label in labels if f">{label}" not in pages] == []
