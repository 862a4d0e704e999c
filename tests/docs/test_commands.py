"""What the manual says of the command line and of study.toml, against the real parsers."""

import re
import tomllib
from importlib import import_module

import dask.config
import pytest
import yaml
from support.manual import (
    PAGES,
    ROOT,
    blocks,
    blocks_in,
    cli_commands,
    code_in_prose,
    command_named,
    options_of,
    shown_commands,
)
from typer.testing import CliRunner

from riskglass.cli.app import app
from riskglass.spec.file import make_plan

REFERENCE = "docs/reference/commands.md"
OPTION = r"--[a-z][a-z-]*"


def synopses():
    """Each synopsis of the reference, as the words after `riskglass`."""
    text = " ".join(block.text for block in blocks(REFERENCE))
    return [synopsis.split() for synopsis in text.split("riskglass ")[1:]]


def test_the_reference_has_each_command_once():
    shown = [command_named(words)[0] for words in synopses()]
    assert sorted(map(id, shown)) == sorted(map(id, cli_commands().values()))


@pytest.mark.parametrize("words", synopses(), ids=lambda words: "-".join(words[:2]))
def test_a_synopsis_is_what_the_parser_takes(words):
    command, rest = command_named(words)
    synopsis = " ".join(rest)
    for group in ("READING", "SHAPE"):
        row = re.search(rf"`{group}` \|.*", (ROOT / REFERENCE).read_text("utf-8"))[0]
        options = " ".join(f"[{name}]" for name in re.findall(OPTION, row))
        synopsis = synopsis.replace(f"[{group}]", options)
    assert set(re.findall(OPTION, synopsis)) == options_of(command)

    arguments = [each for each in command.params if each.param_type_name == "argument"]
    names = [(each.metavar or each.name).upper() for each in arguments]
    wanted = [n if each.required else f"[{n}]" for n, each in zip(names, arguments, strict=True)]
    assert re.split(r"\[?--", synopsis)[0].split() == wanted

    required = {each.opts[0] for each in command.params if each.required and each not in arguments}
    assert set(re.findall(rf"(?<![\[\w-]){OPTION}", synopsis)) == required

    name = words[: len(words) - len(rest)]
    shown = CliRunner().invoke(app, [*name, "--help"], env={"COLUMNS": "200"}).output
    shown = re.sub(r"\x1b\[[\d;]*m", "", shown)
    for option, value in re.findall(rf"({OPTION}) (\w[^\s\[\]]*)", synopsis):
        assert re.search(rf"{option} +\W?{re.escape(value)}", shown), f"{option} {value}"


@pytest.mark.parametrize("block", blocks_in("shell"), ids=str)
def test_every_riskglass_command_parses(block):
    for words in block.commands:
        if words[0] == "riskglass":
            command, rest = command_named(words[1:])
            # An eager option acts as it is parsed, and then leaves.
            if rest not in (["--list"], ["--help"]):
                command.make_context(command.name, rest)


def dask_command(name):
    return import_module(f"distributed.cli.dask_{name}").main


def test_the_dask_commands_parse_and_their_settings_exist():
    commands = [words[1:] for words in shown_commands() if words[0] == "dask"]
    assert commands
    for name, *rest in commands:
        dask_command(name).make_context(name, rest)

    def keys(settings, *path):
        if not isinstance(settings, dict):
            return {path}
        return {key for name, inner in settings.items() for key in keys(inner, *path, name)}

    for block in blocks_in("yaml"):
        assert keys(yaml.safe_load(block.text)) <= keys(dask.config.config)


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_options_in_the_prose_exist(page):
    known = set().union(*map(options_of, cli_commands().values()))
    for program, *words in shown_commands([page]):
        known |= options_of(dask_command(words[0])) if program == "dask" else set(words)
    for code in code_in_prose(page):
        words, named = code.split(), set(re.findall(OPTION, code)) - {"--help"}
        if words[0] == "riskglass" and words[1:] not in ([], ["registry"], ["COMMAND", "--help"]):
            assert named <= options_of(command_named(words[1:])[0]), code
        elif code.startswith("--"):
            assert named <= known, code


@pytest.mark.parametrize("block", blocks_in("toml"), ids=str)
def test_every_study_file_has_only_real_settings(block):
    settings = {"outcome": "any", **tomllib.loads(block.text)}
    assert make_plan(**settings).model_fields_set == set(settings)
