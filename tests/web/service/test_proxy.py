"""The real command behind a proxy that ends TLS, both on loopback."""

import ssl
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
import trustme
from support.serving import served

from riskglass.web.service.shapes import example_of

pytestmark = pytest.mark.slow


@contextmanager
def proxy_for(address, authority):
    """It does what the manual asks of a proxy: it passes on Host, and adds X-Forwarded-Proto."""

    class Forward(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {**self.headers, "X-Forwarded-Proto": "https"}
            with closing(HTTPConnection(address.removeprefix("http://"))) as service:
                service.request(self.command, self.path, body, headers)
                answer = service.getresponse()
                self.send_response_only(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.read())

        do_POST = do_GET

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy:
        proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"https://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


def test_programs_and_browsers_reach_the_service_through_it(model, tmp_path):
    model.save(tmp_path / "model.riskglass")
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    body = {"patient": example_of(model)}
    with (
        served(tmp_path / "model.riskglass", "--allow-host", "clinic.test") as server,
        proxy_for(server.address, authority) as address,
        httpx2.Client(base_url=address, verify=trust, trust_env=False, timeout=120) as client,
    ):
        direct = server.client.post("/predict", json=body).json()
        assert client.post("/predict", json=body).status_code == 401
        for host, status in (("clinic.test", 200), ("other.test", 400)):
            headers = {"Authorization": f"Bearer {server.token}", "Host": host}
            assert client.post("/predict", json=body, headers=headers).status_code == status

        own = {"Origin": address}
        signed_in = client.post("/sign-in", data={"token": server.token}, headers=own)
        assert "Secure" in signed_in.headers["set-cookie"]
        assert f"curl {address}/predict" in client.get("/docs").text
        assert client.post("/predict", json=body, headers=own).json() == direct
        foreign = {"Origin": "https://other.test"}
        assert client.post("/predict", json=body, headers=foreign).status_code == 403
        assert server.stop() == ""
