import socket

import pytest
from typer.testing import CliRunner

from riskglass import InputError
from riskglass.cli.app import app
from riskglass.web import privacy, server


@pytest.fixture
def serve(monkeypatch):
    """Runs the command up to the point where it would answer requests."""
    seen = {}

    def run(application, access, listener, *, browser):
        seen.update(access=access, host=listener.getsockname()[0], browser=browser)
        application.state.bench.store.close()

    monkeypatch.setattr(server, "run", run)
    monkeypatch.setattr(privacy, "keep_logs_private", lambda: None)
    monkeypatch.delenv("RISKGLASS_TOKEN", raising=False)

    def invoke(*arguments):
        command = ["serve", "--port", "0", *map(str, arguments)]
        return CliRunner().invoke(app, command, catch_exceptions=False).output, seen

    return invoke


def test_it_listens_on_loopback_with_a_new_token_each_time(serve, tmp_path):
    output, seen = serve("--folder", tmp_path)
    token = seen["access"].token
    assert (seen["host"], seen["browser"], len(token)) == ("127.0.0.1", True, 40)
    assert f"/?token={token}" in output
    assert token not in serve("--folder", tmp_path)[0]


def test_a_token_from_the_environment_is_used_and_not_printed(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("RISKGLASS_TOKEN", "a-token-of-my-own")
    output, seen = serve("--folder", tmp_path)
    assert seen["access"].token == "a-token-of-my-own"
    assert "a-token-of-my-own" not in output
    monkeypatch.setenv("RISKGLASS_TOKEN", "")
    with pytest.raises(InputError, match="at least 16"):
        serve("--folder", tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model --folder here", "--folder is only for the workbench"),
        ("--watch new.csv", "--watch is only for serving a model"),
        ("model --every 2", "--every is only for use with --watch"),
        ("model --watch new.csv", "--watch needs a registry"),
        ("nothing.riskglass", "nothing.riskglass"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(serve, arguments, message):
    with pytest.raises(InputError, match=message):
        serve(*arguments.split())


def test_a_taken_port_is_refused_if_asked_for_and_avoided_if_not(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match="Choose another `host` or `port`"):
            server.listen("127.0.0.1", port)
        monkeypatch.setattr(server, "USUAL_PORT", port)
        with server.listen("127.0.0.1", None) as listener:
            assert listener.getsockname()[1] != port
