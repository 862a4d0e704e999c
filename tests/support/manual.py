"""The README and docs/ as data: their examples, links and headings."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import typer
from markdown_it import MarkdownIt

from riskglass.cli.app import app

ROOT = Path(__file__).resolve().parents[2]
PAGES = [
    path.relative_to(ROOT).as_posix()
    for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md")))
]


@dataclass(frozen=True)
class Block:
    """A fenced block. One that names no language holds shell commands."""

    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def commands(self):
        """Each command as its words. A backslash or an open quotation continues a line."""
        found, pending = [], ""
        for line in self.text.replace("\\\n", " ").splitlines(keepends=True):
            pending += line
            try:
                words = shlex.split(pending, comments=True)
            except ValueError:
                continue
            found, pending = found + [words] * bool(words), ""
        assert not pending, f"{self} leaves a quotation open"
        return found


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def blocks(page):
    return [
        Block(page, token.map[0] + 1, token.info or "shell", token.content)
        for token in _tokens(page)
        if token.type == "fence"
    ]


def blocks_in(language):
    return [block for page in PAGES for block in blocks(page) if block.language == language]


def shown_commands(pages=PAGES):
    shell = (block for page in pages for block in blocks(page) if block.language == "shell")
    return [words for block in shell for words in block.commands]


def code_in_prose(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    tokens = _inline(page)
    written = [token.attrGet("href") or token.attrGet("src") for token in tokens]
    html = " ".join(each.content for each in (*tokens, *_tokens(page)) if "html" in each.type)
    return [*filter(None, written), *re.findall(r'(?:href|src)="([^"]+)"', html)]


def anchors(page):
    """As GitHub makes them from headings."""
    tokens, found = _tokens(page), []
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children)
            found.append(re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-"))
    repeats = [found[:place].count(name) for place, name in enumerate(found)]
    return {f"{name}-{n}" if n else name for name, n in zip(found, repeats, strict=True)}


@cache
def cli_commands():
    """The real parser of each command, by its words: ("registry", "start")."""

    def under(words, command):
        if not hasattr(command, "commands"):
            return {words: command}
        parts = (under((*words, name), each) for name, each in command.commands.items())
        return {key: each for part in parts for key, each in part.items()}

    return under((), typer.main.get_command(app))


def options_of(command):
    names = (name for each in command.params for name in (*each.opts, *each.secondary_opts))
    return {name for name in names if name.startswith("--")}


def command_named(words):
    """The parser for the words after `riskglass`, and the words that are left for it."""
    for name, command in cli_commands().items():
        if tuple(words[: len(name)]) == name:
            return command, list(words[len(name) :])
    raise AssertionError(f"There is no command: riskglass {' '.join(words)}")
