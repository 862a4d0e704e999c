"""A published equation, typed in or uploaded. Once imported, it is used like any other model."""

import tomllib
from contextlib import suppress
from io import BytesIO

from fastapi import APIRouter
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.responses import Response

from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.core.errors import InputError
from riskglass.model.published import published_model
from riskglass.model.terms import Term
from riskglass.spec.equation import EquationFile
from riskglass.spec.file import LARGEST_FILE
from riskglass.spec.section import validated
from riskglass.web.fields import Tree, by_name, check_entries, forms_of, in_labels, with_form
from riskglass.web.forms import EQUATION_PAGE, TERMS
from riskglass.web.pages import redirect
from riskglass.web.workbench.bench import Bench, TheForm, TheUpload, show
from riskglass.web.workbench.choices import file_in, text_in
from riskglass.web.workbench.store import Upload

router = APIRouter(prefix="/equations")
_NAME = "Published equation"


@router.get("")
def blank() -> Response:
    return _page({}, error="")


@router.post("")
def create(bench: Bench, form: TheForm) -> Response:
    typed = _uploaded(file_in(form)) if "file" in form else with_form({}, form, *EQUATION_PAGE)
    upload = bench.store.add_table(_NAME, BytesIO(), {"equation": _with_columns(typed)})
    return redirect(f"/equations/{upload.number}")


@router.get("/{number}")
def equation(upload: TheUpload) -> Response:
    typed = _typed(upload)
    try:
        _checked(typed)
    except InputError as error:
        return _page(typed, error=str(error))
    return _page(typed, error="")


@router.post("/{number}")
def save(bench: Bench, upload: TheUpload, form: TheForm) -> Response:
    """An equation is imported only once each of its columns has been on the page."""
    before = _typed(upload)
    typed = _with_columns(with_form(before, form, *EQUATION_PAGE))
    bench.store.choose(upload, {"equation": typed})
    seen = {each["name"] for each in before.get("columns", ())}
    if text_in(form, "then") == "next" and seen >= {each["name"] for each in typed["columns"]}:
        with suppress(InputError):  # The page shows it.
            added = bench.store.add_fit(upload, _checked(typed))
            bench.runner.wake()
            return redirect(f"/runs/{added.number}")
    return redirect(f"/equations/{upload.number}")


def _typed(upload: Upload) -> Tree:
    if not upload.is_equation:
        raise HTTPException(404, "There is no such equation.")
    return dict(upload.choices["equation"])


def _page(typed: Tree, *, error: str) -> Response:
    titles = ((name, each.title) for name, each in MEASUREMENTS.items())
    lists = {"measurements": sorted(titles, key=lambda pair: pair[1].casefold())}
    return show("equation", forms=forms_of(EQUATION_PAGE, typed, lists), error=error)


def _uploaded(file: UploadFile) -> Tree:
    """A file's equation, as the form holds one."""
    content = file.file.read(LARGEST_FILE + 1)
    try:
        settings = (
            tomllib.loads(content.decode("utf-8-sig")) if len(content) <= LARGEST_FILE else {}
        )
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError):
        settings = {}
    if not settings:
        raise InputError(f"{file.filename} is not an equation file. Type the equation in instead.")
    checked = validated(EquationFile, settings, where=f"In {file.filename}: ")
    typed = checked.model_dump(mode="json", exclude_defaults=True)
    typed["terms"] = [{"name": name, "value": value} for name, value in typed["terms"].items()]
    typed["columns"] = [{"name": name, **said} for name, said in typed.get("columns", {}).items()]
    return typed


def _with_columns(typed: Tree) -> Tree:
    """With a row for each column that the terms use."""
    described = {each["name"]: each for each in typed.get("columns", ())}
    names: list[str] = []
    for _, term in TERMS.entries(typed):
        try:
            names += Term(term.get("name", "")).names
        except InputError:  # A slip in one term must not lose what was said of its columns.
            names += described
    names += [name for name in described if name == typed.get("outcome")]
    return typed | {
        "columns": [described.get(each, {"name": each}) for each in dict.fromkeys(names)]
    }


def _checked(typed: Tree) -> Tree:
    """The settings of an equation file that imports."""
    check_entries(typed, EQUATION_PAGE)
    if not typed.get("terms"):
        raise InputError("The equation has no terms. Give each term and its coefficient.")
    settings = by_name(typed, EQUATION_PAGE)
    try:
        equation = validated(EquationFile, settings)
    except InputError as error:
        raise InputError(in_labels(str(error), EQUATION_PAGE)) from None
    published_model(equation)
    return equation.model_dump(mode="json", exclude_defaults=True)
