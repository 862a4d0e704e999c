import asyncio
import logging

import pytest
from fastapi import Request
from support.serving import ORIGIN, TOKEN, client_of

from riskglass.web.gate import Access, Gate
from riskglass.web.pages import new_app
from riskglass.web.privacy import _WithoutMessages

PAGE = {"Accept": "text/html"}
app = new_app()


@app.api_route("/", methods=["GET", "POST"])
async def size(request: Request):
    return len(await request.body())


@app.get("/fault")
def fault(name: str):
    raise ValueError(f"could not read {name}")


@pytest.fixture
def browser():
    client = client_of(app, token=None)
    client.get("/", params={"token": TOKEN})
    return client


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", f"Basic {TOKEN}", TOKEN])
def test_nothing_is_answered_without_the_token(header):
    client = client_of(app, token=None)
    for path in ("/", "/openapi.json", "/nowhere"):
        answer = client.get(path, headers={"Authorization": header} if header else {})
        assert answer.status_code == 401
        assert "Authorization: Bearer" in answer.json()["message"]


def test_the_link_and_the_form_swap_the_token_for_a_strict_cookie():
    client = client_of(app, token=None)
    assert "Sign in" in client.get("/", headers=PAGE).text
    assert "not the token" in client.get("/?token=wröng").text
    assert client.get("/").status_code == 401
    cookie = client.post("/sign-in", data={"token": f" {TOKEN} "}).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    assert TOKEN not in cookie
    assert client.get("/").status_code == 200


def test_the_whole_link_can_be_pasted_into_the_form():
    client = client_of(app, token=None)
    assert client.post("/sign-in", data={"token": f"{ORIGIN}/?token=old"}).status_code == 401
    client.post("/sign-in", data={"token": f"{ORIGIN}/?token={TOKEN}"})
    assert client.get("/").status_code == 200


def test_signing_in_leads_to_the_page_that_was_asked_for():
    client, asked = client_of(app, token=None), "/compare?run=1&run=2"
    field = 'name="onward" value="/compare?run=1&amp;run=2"'
    assert field in client.get(asked, headers=PAGE).text
    assert 'name="onward" value="/"' in client.post("/runs/1/delete", headers=PAGE).text
    assert field in client.post("/sign-in", data={"token": "wrong", "onward": asked}).text
    answer = client.post("/sign-in", data={"token": TOKEN, "onward": asked})
    assert 'url=/compare?run=1&amp;run=2"' in answer.text


@pytest.mark.parametrize(
    "onward",
    ["//other.test", "/\\other.test", "/\t/other.test", "https://other.test", "javascript:1", ""],
)
def test_signing_in_leads_to_no_other_site(onward):
    answer = client_of(app, token=None).post("/sign-in", data={"token": TOKEN, "onward": onward})
    assert 'url=/"' in answer.text


def test_the_cookie_changes_things_only_from_the_servers_own_pages(browser):
    assert browser.post("/", headers={"Origin": ORIGIN}).status_code == 200
    assert browser.post("/").status_code == 401
    for origin in ("http://other.test", "http://localhost:9", "null"):
        answer = browser.post("/", headers={"Origin": origin})
        assert answer.status_code == 403
        assert "other sites" in answer.json()["message"]
        assert "access-control-allow-origin" not in answer.headers


def test_another_site_may_link_to_a_page_but_not_load_it(browser):
    headers = {"Sec-Fetch-Site": "same-site"}
    assert browser.get("/", headers=headers | {"Sec-Fetch-Dest": "script"}).status_code == 403
    answer = browser.get("/", headers=headers | {"Sec-Fetch-Dest": "document"})
    assert answer.status_code == 200
    assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("127.0.0.1:80", 200),
        ("[::1]:80", 200),
        ("Clinic.test", 200),
        ("localhost.test", 400),
        ("", 400),
    ],
)
def test_only_the_servers_own_names_are_answered(host, status):
    answer = client_of(app, hosts=["clinic.test"]).get("/", headers={"Host": host})
    assert answer.status_code == status
    assert ("--allow-host" in answer.text) == (status == 400)


def test_a_body_may_reach_the_limit_and_not_pass_it():
    client = client_of(app, most_bytes=5000)
    assert client.post("/", content=b"x" * 5000).json() == 5000
    answer = client.post("/", content=b"x" * 5001)
    assert answer.status_code == 413
    assert "--size-limit" in answer.json()["message"]


@pytest.mark.parametrize(("path", "chunks"), [("/", 6), ("/sign-in", 3)])
def test_a_body_of_undeclared_length_is_cut_off_as_it_streams(path, chunks):
    read, sent = [], []

    async def receive():
        read.append(1)
        return {"type": "http.request", "body": b"x" * 1000, "more_body": len(read) < 100}

    async def send(message):
        sent.append(message)

    headers = [(b"host", b"localhost"), (b"authorization", f"Bearer {TOKEN}".encode())]
    scope = {
        "type": "http",
        "method": "POST",
        "path": path,
        "query_string": b"",
        "headers": headers,
    }
    asyncio.run(Gate(app, Access(TOKEN, most_bytes=5000))(scope, receive, send))
    assert (sent[0]["status"], len(read)) == (413, chunks)


def test_a_fault_is_logged_without_its_message(caplog):
    answer = client_of(app).get("/fault?name=Hildegard")
    assert answer.status_code == 500
    assert "ValueError at " in caplog.text
    assert "test_gate.py" in caplog.text
    assert "Hildegard" not in caplog.text + answer.text


def test_a_librarys_traceback_loses_its_message_too():
    with pytest.raises(ValueError, match="Hildegard") as raised:
        fault("Hildegard")
    caught = (raised.type, raised.value, raised.tb)
    record = logging.LogRecord("library", logging.ERROR, "", 0, "It broke", (), caught)
    line = _WithoutMessages().format(record)
    assert "ValueError" in line
    assert "Hildegard" not in line
