"""Open the server's socket, and run it."""

import errno
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from starlette.types import ASGIApp

from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.web.gate import Access, Gate
from riskglass.web.pages import page

USUAL_PORT = 8765
TOKEN_VARIABLE = "RISKGLASS_TOKEN"
_SHORTEST_TOKEN = 16


def own_token() -> str | None:
    """The token that the environment gives, taken out of it so that no job inherits it."""
    token = os.environ.pop(TOKEN_VARIABLE, None)
    if token is not None and not (
        len(token) >= _SHORTEST_TOKEN and all("!" <= letter <= "~" for letter in token)
    ):
        raise InputError(
            f"{TOKEN_VARIABLE} needs at least {_SHORTEST_TOKEN} letters, digits or signs, and no "
            "spaces. Unset it to have a token made."
        )
    return token


def listen(host: str, port: int | None) -> socket.socket:
    """A listening socket. With no port given, the usual one or else any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return listen(host, 0)
        raise InputError(
            f"Could not listen on {host}: {error.strerror}. Choose another "
            + setting("host")
            + " or "
            + setting("port")
            + "."
        ) from error
    # Otherwise each answer's body waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_private(listener: socket.socket) -> bool:
    return ip_address(listener.getsockname()[0]).is_loopback


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = "localhost" if ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
    return f"http://{host}:{port}"


@contextmanager
def _browser_opened(link: str) -> Iterator[None]:
    """Open a browser by way of a private file: other users can read a command line."""
    with TemporaryDirectory(prefix="riskglass-") as folder:
        file = Path(folder) / "open.html"
        file.write_bytes(page("onward.html", address=link).body)
        threading.Thread(target=webbrowser.open, args=(file.as_uri(),), daemon=True).start()
        yield


def _has_a_screen() -> bool:
    """With no display, `webbrowser` would start a text browser in the server's own terminal."""
    return sys.platform != "linux" or not {"DISPLAY", "WAYLAND_DISPLAY"}.isdisjoint(os.environ)


def run(app: ASGIApp, access: Access, listener: socket.socket, *, browser: bool = False) -> None:
    """Serve until Ctrl-C. There is no access log, since an address can hold anything."""
    config = uvicorn.Config(
        Gate(app, access),
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        lifespan="on",
        timeout_graceful_shutdown=5,
    )
    link = f"{address_of(listener)}/?token={access.token}"
    with (
        _browser_opened(link) if browser and _has_a_screen() else nullcontext(),
        suppress(KeyboardInterrupt),
    ):
        uvicorn.Server(config).run([listener])
