"""Pages and error answers, shared by the workbench and the service."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from jinja2 import Environment
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, RedirectResponse, Response

from riskglass.core.errors import InputError
from riskglass.core.messages import worded
from riskglass.core.templating import templates_of
from riskglass.core.wording import counted, interval_digits, number, percent, with_interval
from riskglass.version import __version__
from riskglass.web.controls import as_control, as_field

ASSETS = {
    f"/assets/{name}": ((files("riskglass.web") / "assets" / name).read_bytes(), kind)
    for name, kind in (
        ("style.css", "text/css"),
        ("script.js", "text/javascript"),
        ("icon.svg", "image/svg+xml"),
    )
}
# Each measure's title, how to read it, and its decimals.
MEASURES = {
    "auroc": ("AUROC", "higher is better; 0.5 is chance", 2),
    "log_loss": ("Log loss", "lower is better", 3),
    "brier": ("Brier score", "lower is better", 3),
    "calibration_slope": ("Calibration slope", "1 is ideal", 2),
}
_OFFLINE = "default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; font-src data:"
# A report runs no script. The calculator does, so it gets no share in the server's origin.
_REPORT_POLICY = f"sandbox allow-same-origin allow-downloads allow-modals; {_OFFLINE}"
_CALCULATOR_POLICY = (
    "sandbox allow-scripts allow-forms allow-downloads allow-modals; "
    f"script-src 'unsafe-inline'; form-action 'none'; {_OFFLINE}"
)
_FAULT = "riskglass met a fault of its own. The server's log says where; please report it."
_MOST_PROBLEMS = 50


@cache
def _templates() -> Environment:
    environment = templates_of("riskglass.web", as_control)
    environment.filters |= {
        "counted": counted,
        "interval": with_interval,
        "interval_digits": interval_digits,
        "number": number,
        "pairs": lambda names: [(name, name) for name in names],
        "percent": percent,
        "when": _when,
    }
    environment.globals["riskglass_version"] = __version__
    return environment


def _when(moment: datetime) -> str:
    local = moment.astimezone()
    return f"{local.day} {local:%b %Y, %H:%M}"


def page(template: str, /, *, status: int = 200, **context: Any) -> HTMLResponse:
    return HTMLResponse(_templates().get_template(template).render(context), status)


def redirect(address: str) -> RedirectResponse:
    """Redirect after a form, so that reloading does not send it again."""
    return RedirectResponse(address, 303)


def document(path: Path, *, download_as: str | None = None) -> FileResponse:
    """A file that riskglass wrote, to show or to download."""
    if not path.is_file():
        raise HTTPException(404, "There is no such file.")
    policy = _CALCULATOR_POLICY if path.name == "calculator.html" else _REPORT_POLICY
    headers = {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}
    return FileResponse(path, filename=download_as, headers=headers)


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def problem(
    request: Request,
    status: int,
    message: str = _FAULT,
    *,
    fields: Sequence[tuple[str, str]] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    """A page for a person, or {"message", "problems": [{"field", "message"}]} for a program."""
    if wants_page(request):
        return page("problem.html", status=status, code=status, message=message)
    problems = [{"field": name, "message": said} for name, said in fields]
    content = json.dumps({"message": worded(message, as_field), "problems": problems})
    return Response(content, status, headers, media_type="application/json")


def new_app(**options: Any) -> FastAPI:
    """An application with no telemetry, no pages from other hosts, and no input in its errors."""
    app = FastAPI(
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        **options,
    )

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return problem(request, error.status_code, error.detail, headers=error.headers)

    @app.exception_handler(InputError)
    async def at_fault(request: Request, error: InputError) -> Response:
        return problem(request, 422, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        fields = [_field_and_message(each) for each in error.errors()[:_MOST_PROBLEMS]]
        message = " ".join(f"{name}: {said}" for name, said in fields[:5])
        return problem(request, 422, message, fields=fields)

    @app.exception_handler(Exception)
    async def failed(request: Request, error: Exception) -> Response:
        return problem(request, 500)

    return app


def _field_and_message(error: Mapping[str, Any]) -> tuple[str, str]:
    whole, *inside = error["loc"]
    if error["type"] == "json_invalid":
        return whole, f"This is not valid JSON, from character {inside[0]}."
    if not inside and whole == "body":
        return whole, "Send a JSON object, with the header Content-Type: application/json."
    name = "".join(f"[{part}]" if isinstance(part, int) else f".{part:.200}" for part in inside)
    plainer = {
        "missing": "This field is required.",
        "extra_forbidden": "There is no such field.",
    }
    said = plainer.get(error["type"], error["msg"].removeprefix("Value error, "))
    return name.removeprefix("."), f"{said.rstrip('.')}."
