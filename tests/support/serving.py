"""`riskglass serve` for tests: in this process, or as the real command on a free loopback port."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import httpx2
from starlette.testclient import TestClient

from riskglass.web.gate import Access, Gate

TOKEN = "a-token-for-the-tests"
ORIGIN = "http://localhost"


def client_of(app, *, token=TOKEN, **access):
    """A client that sends the token. Enter it to start the application's background work."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return TestClient(Gate(app, Access(TOKEN, **access)), base_url=ORIGIN, headers=headers)


@dataclass
class Server:
    process: subprocess.Popen
    address: str
    token: str
    client: httpx2.Client

    @property
    def link(self):
        return f"{self.address}/?token={self.token}"

    def stop(self):
        """Press Ctrl-C, and return the log."""
        self.process.send_signal(signal.SIGINT)
        return self.process.communicate(timeout=60)[1]


@contextmanager
def served(*arguments):
    command = [sys.executable, "-m", "riskglass", "serve", "--port", "0", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, *map(str, arguments)], **pipes) as process:
        try:
            links = (re.search(r"(http://\S+)/\?token=(\w+)", line) for line in process.stdout)
            link = next(filter(None, links), None)
            assert link, process.stderr.read()
            headers = {"Authorization": f"Bearer {link[2]}"}
            options = {"timeout": 120, "follow_redirects": True, "trust_env": False}
            with httpx2.Client(base_url=link[1], headers=headers, **options) as client:
                yield Server(process, link[1], link[2], client)
        finally:
            process.kill()
