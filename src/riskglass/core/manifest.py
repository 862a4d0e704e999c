"""Which files in a folder riskglass wrote, so that it never removes any other.

Each folder has a manifest of its files' SHA-256. Folders from version 0.1.0 have none, and their
files are known by what their report holds.
"""

import json
import re
import tomllib
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path
from zipfile import BadZipFile, ZipFile

MANIFEST = ".riskglass-files.json"
# Each file's path in the folder, and whether it is still as it was written.
Written = dict[str, bool]

_BESIDE_A_REPORT = (
    "report.html", "report.docx", "results.json", "model.riskglass", "calculator.html",
    "study.toml", "private/README.txt", "private/held_out_risks.csv", "private/misclassified.csv",
    "private/table1_exact.csv", "private/outliers.csv",
    "private/heatmap.svg", "private/heatmap.png", "private/ice.svg", "private/ice.png",
    "private/lime-heat-map.svg", "private/lime-heat-map.png",
)  # fmt: skip
_BESIDE_EXPLANATIONS = (
    "explanations.html", "shap.csv", "shap_standard_errors.csv", "sentences.csv", "what_if.csv",
    "lime.csv", "method.json",
)  # fmt: skip
_PRACTICE_TABLES = {
    "new_patients.csv": "e6d51f4e85e88a96",
    "other_patients.csv": "cb7853224171c52b",
    "patients.csv": "014aa56807079f6f",
}
_FIGURE = re.compile(r'<figure id="figure-([^"/]+)".*?base64,([^"]*)"', re.DOTALL)
# Version 0.1.0 finished a folder within this many seconds of writing its page.
_FINISHING = 120


def write_manifest(folder: Path) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    digests = {path.relative_to(folder).as_posix(): _digest(path) for path in files}
    (folder / MANIFEST).write_text(json.dumps(digests, indent=1) + "\n", encoding="utf-8")


def entries(folder: Path) -> Iterator[str]:
    """The path of everything in a folder. Links are not followed."""
    for path in sorted(folder.iterdir()):
        yield path.name
        if is_folder(path):
            yield from (f"{path.name}/{inner}" for inner in entries(path))


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def written_in(folder: Path) -> Written:
    """The files that riskglass wrote here. A listed path outside the folder is ignored."""
    files = {name for name in entries(folder) if (folder / name).is_file()}
    files = {name for name in files if not (folder / name).is_symlink()}
    if MANIFEST in files:
        with suppress(ValueError, AttributeError):
            listed = json.loads((folder / MANIFEST).read_bytes()).items()
            found = {name: _digest(folder / name) == was for name, was in listed if name in files}
            return {**found, MANIFEST: True}
    return _without_a_manifest(folder, files)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _without_a_manifest(folder: Path, files: set[str]) -> Written:
    pages = {"report.html": _BESIDE_A_REPORT, "explanations.html": _BESIDE_EXPLANATIONS}
    for name, beside in pages.items():
        page = (folder / name).read_text("utf-8", "replace") if name in files else ""
        if re.search(r"<footer>(Made with )?riskglass \d", page):
            names = files & {*beside, MANIFEST, *_named_by(page), *_private_copies(folder)}
            finished = (folder / name).stat().st_mtime + _FINISHING
            drawn = {f"figures/{figure}.svg": svg for figure, svg in _FIGURE.findall(page)}
            return {
                each: (folder / each).stat().st_mtime <= finished
                and _looks_unedited(folder / each, drawn.get(each))
                for each in names
            }
    practice = files & _PRACTICE_TABLES.keys()
    same = (name for name in practice if _text_digest(folder / name) == _PRACTICE_TABLES[name])
    return dict.fromkeys(same, True)


def _text_digest(path: Path) -> str:
    return sha256(path.read_bytes().replace(b"\r", b"")).hexdigest()[:16]


def _named_by(page: str) -> Iterator[str]:
    for kind, name in re.findall(r' id="(figure|table)-([^"/]+)"', page):
        if kind == "figure":
            yield from (f"figures/{name}.svg", f"figures/{name}.png", f"tables/figure_{name}.csv")
        else:
            yield f"tables/{name}.csv"


def _private_copies(folder: Path) -> list[str]:
    """The models of outside engines, and the tables that `riskglass study` builds."""
    models = (folder / "private").glob("*-*.model")
    names = [f"private/{path.name}" for path in models if _digest(path)[:16] in path.name]
    with suppress(OSError, ValueError):
        plan = tomllib.loads((folder / "study.toml").read_text("utf-8"))
        paths = [each.get("data", "") for each in (plan, *plan.get("variants", ()))]
        names += [path for path in paths if path.startswith("private/")]
    return names


def _looks_unedited(path: Path, in_the_page: str | None) -> bool:
    if in_the_page is not None:
        return path.read_bytes() == b64decode(in_the_page)
    if path.suffix != ".docx":
        return True
    with suppress(BadZipFile, KeyError), ZipFile(path) as document:
        # A word processor writes here who saved the document.
        return b"<cp:lastModifiedBy/>" in document.read("docProps/core.xml")
    return False
