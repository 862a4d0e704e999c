"""riskglass serve."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riskglass.cli import options
from riskglass.cli.options import in_panel
from riskglass.cli.terminal import console, errors
from riskglass.core.errors import InputError

if TYPE_CHECKING:
    from starlette.types import ASGIApp

_WORKBENCH, _UPKEEP, _NETWORK = "The workbench", "Monitoring a registry", "The network"
_FOLDER = Path("~/riskglass-workbench")
_WORKBENCH_MEGABYTES, _SERVICE_MEGABYTES = 200, 10


def serve(
    model: Annotated[
        Path | None,
        typer.Argument(help="A model, run folder or registry. With none, the workbench opens."),
    ] = None,
    folder: Annotated[
        Path | None, in_panel(_WORKBENCH, "DIR", f"Where tables and runs are kept ({_FOLDER}).")
    ] = None,
    browser: Annotated[
        bool | None,
        in_panel(_WORKBENCH, None, "Open a browser. By default, for the workbench only."),
    ] = None,
    watch: Annotated[
        Path | None,
        in_panel(_UPKEEP, "TABLE", "A table that you keep up to date, to monitor and retrain on."),
    ] = None,
    every: Annotated[
        float | None, in_panel(_UPKEEP, "HOURS", "How often to do so (24).", min=0.01, max=9000)
    ] = None,
    min_events: Annotated[
        int | None,
        in_panel(
            _UPKEEP, "N", "Fresh patients with each outcome to judge a challenger (50).", min=10
        ),
    ] = None,
    map: Annotated[
        list[str] | None,
        in_panel(_UPKEEP, "NAME=COLUMN[:HOW]", "Where that table has other names, units or codes."),
    ] = None,
    host: Annotated[
        str,
        in_panel(_NETWORK, "ADDRESS", "Where to listen. Only this computer can reach the default."),
    ] = "127.0.0.1",
    port: Annotated[
        int | None, in_panel(_NETWORK, "N", "8765 unless it is taken.", min=0, max=65535)
    ] = None,
    allow_host: Annotated[
        list[str] | None, in_panel(_NETWORK, "NAME", "A name that this server is reached by.")
    ] = None,
    size_limit: Annotated[
        int | None,
        in_panel(_NETWORK, "MB", "The largest upload (200) or request to a model (10).", min=1),
    ] = None,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
) -> None:
    """Open the workbench in a browser or, given a model, answer predictions over HTTP.

    Both need the token that is printed at the start. To choose it, set RISKGLASS_TOKEN.
    """
    _refuse_unless(model is None, "the workbench", folder=folder)
    _refuse_unless(model is not None, "serving a model", watch=watch, trust=trust or None)
    _refuse_unless(
        watch is not None, "use with --watch", every=every, min_events=min_events, map=map
    )
    _refuse_unless(model is None or watch is not None, "the workbench and --watch", jobs=jobs)
    from riskglass.web import server
    from riskglass.web.gate import MEGABYTE, Access, new_token
    from riskglass.web.privacy import keep_logs_private

    own = server.own_token()
    megabytes = size_limit or (_SERVICE_MEGABYTES if model else _WORKBENCH_MEGABYTES)
    access = Access(own or new_token(), (host, *(allow_host or ())), megabytes * MEGABYTE)
    with server.listen(host, port) as listener:
        if model is None:
            app, what = _workbench(folder or _FOLDER, access.most_bytes, jobs)
        else:
            given = {"min_events": min_events, "jobs": jobs, "map": options.mapping_in(map)}
            tending = {name: value for name, value in given.items() if value}
            app, what = _service(model, watch, every or 24, tending, trust)
        address = server.address_of(listener)
        _announce(what, address, None if own else access.token, server.is_private(listener))
        keep_logs_private()
        opening = model is None if browser is None else browser
        server.run(app, access, listener, browser=opening)


def _refuse_unless(fitting: bool, purpose: str, **given: object) -> None:
    for name, value in given.items():
        if value is not None and not fitting:
            raise InputError(f"--{name.replace('_', '-')} is only for {purpose}. Leave it out.")


def _workbench(folder: Path, most_bytes: int, jobs: int | None) -> tuple["ASGIApp", str]:
    from riskglass.web.workbench.app import workbench_app
    from riskglass.web.workbench.store import Store

    store = Store(folder)
    app = workbench_app(store, most_bytes=most_bytes, jobs=jobs)
    return app, f"The workbench is ready. It keeps your files in {store.folder}"


def _service(
    path: Path, watch: Path | None, hours: float, tending: dict[str, Any], trust: bool
) -> tuple["ASGIApp", str]:
    from riskglass.study.model import load
    from riskglass.study.upkeep.registry import Registry, is_registry
    from riskglass.web.service.api import model_app
    from riskglass.web.service.registry import RegistryService
    from riskglass.web.service.upkeep import UpkeepSchedule

    if not is_registry(path):
        if watch:
            raise InputError(
                f"--watch needs a registry, to keep the versions in. Make one with `riskglass "
                f"registry start REGISTRY --model {path}`, and serve that."
            )
        return model_app(load(path, trust=trust)), f"Serving {path}"
    if watch and not watch.is_file():
        raise InputError(f"There is no file {watch}. Give --watch the table of patients.")
    registry, upkeep = Registry(path), None
    if watch:
        upkeep = UpkeepSchedule(registry.folder, watch, hours=hours, trust=trust, **tending)
    following = RegistryService(registry, upkeep=upkeep, trust=trust)
    return following, f"Serving version {following.number} of {path}"


def _announce(what: str, address: str, token: str | None, private: bool) -> None:
    console.print(what, soft_wrap=True)
    link = f"{address}/?token={token}" if token else f"{address}/"
    console.print(f"\n    {link}\n", style="bold", soft_wrap=True)
    said = f"The token is {token}" if token else "The token is the one in RISKGLASS_TOKEN."
    console.print(f"{said}\nKeep this window open. Press Ctrl-C to stop.", soft_wrap=True)
    if not private:
        errors.print(
            "Other computers can reach this server, and it does not encrypt: the token and "
            "patients' values cross the network as they are. Put it behind a proxy with TLS."
        )
