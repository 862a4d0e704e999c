"""Debian's Firefox for tests, driven by WebDriver BiDi since Playwright cannot drive it.

Mark them `browser`. Without Firefox they skip, or fail where RISKGLASS_REQUIRE_FIREFOX is set.
"""

import base64
import json
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from support.faults import until

_PREFERENCES = {
    # No name is looked up, so nothing but files can be reached.
    "network.dns.disabled": True,
    "dom.ipc.processPrelaunch.enabled": False,
}


class Firefox:
    """One tab. `goto` and `evaluate` are as in Playwright, but only text goes in and out."""

    def __init__(self, connection):
        self._connection = connection
        self._command("session.new", capabilities={})
        self._tab = self._command("browsingContext.create", type="tab")["context"]

    def goto(self, address):
        self._command("browsingContext.navigate", context=self._tab, url=address, wait="complete")

    def evaluate(self, function, text=""):
        found = self._command(
            "script.callFunction", functionDeclaration=function, target={"context": self._tab},
            arguments=[{"type": "string", "value": text}], awaitPromise=True,
        )  # fmt: skip
        assert found["type"] == "success", found["exceptionDetails"]["text"]
        return found["result"]["value"]

    def pdf(self, *, width, height):
        """The paper's size is in centimetres."""
        paper = {"width": width, "height": height}
        printed = self._command("browsingContext.print", context=self._tab, page=paper)
        return base64.b64decode(printed["data"])

    def _command(self, method, **params):
        self._connection.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self._connection.recv(timeout=180))
        assert reply["type"] == "success", reply
        return reply["result"]


@contextmanager
def launched_firefox(profile):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        required = os.environ.get("RISKGLASS_REQUIRE_FIREFOX")
        (pytest.fail if required else pytest.skip)("needs firefox-esr or firefox on PATH")
    from websockets.sync.client import connect

    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    options = ("--headless", "--no-remote", "--remote-debugging-port=0", "--profile", profile)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # Firefox takes a free port on loopback, and writes it here.
    server = profile / "WebDriverBiDiServer.json"
    environment = os.environ | {"HOME": str(profile)}
    with subprocess.Popen([program, *options], env=environment, **quiet) as process:
        try:
            port = json.loads(until(lambda: server.exists() and server.read_text()))["ws_port"]
            patient = {"open_timeout": 120, "ping_interval": None, "max_size": None}
            with connect(f"ws://127.0.0.1:{port}/session", proxy=None, **patient) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()
