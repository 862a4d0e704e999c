"""What every request passes first: the host, the origin, the token and the size limit."""

import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import parse_qs, quote

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from riskglass.web.pages import ASSETS, page, problem, wants_page
from riskglass.web.privacy import fault, log

MEGABYTE = 1_000_000
_LONGEST_SIGN_IN = 2_000
# A page of this server. Browsers read "//name" and "/\\name" as another site, and skip tabs.
_LOCAL_PAGE = re.compile(r"/(?!/)[\w/.?&=%+-]{0,400}", re.ASCII)
_HEADERS = {
    b"content-security-policy": b"default-src 'none'; style-src 'self'; script-src 'self'; "
    b"img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    b"frame-ancestors 'none'",
    b"cache-control": b"no-store",
    # With no-referrer, browsers would send "Origin: null" from the workbench's own forms.
    b"referrer-policy": b"same-origin",
    b"x-content-type-options": b"nosniff",
}


def new_token() -> str:
    return secrets.token_hex(20)


@dataclass(frozen=True)
class Access:
    """Who may connect. `hosts` are the server's names besides localhost and numeric addresses."""

    token: str = field(repr=False)
    hosts: Collection[str] = ()
    most_bytes: int = 200 * MEGABYTE


class Gate:
    """Programs send the token as a bearer. A browser swaps it for a cookie."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._hosts = {"localhost", *(host.casefold() for host in access.hosts)}
        self._session = new_token()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send) if scope["type"] == "lifespan" else None
        started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                message["headers"] = [*(_HEADERS | dict(message["headers"])).items()]
            await send(message)

        request = Request(scope, _limited(receive, _LONGEST_SIGN_IN))
        try:
            answer = await self._refusal(request) or self._app
            await answer(scope, _limited(receive, self._access.most_bytes), send_with_headers)
        except HTTPException as error:
            await problem(request, error.status_code, error.detail)(
                scope, receive, send_with_headers
            )
        except ClientDisconnect:
            pass
        except Exception as error:  # noqa: BLE001 - the server would log its message.
            log.error("A request failed: %s", fault(error))
            if not started:
                await problem(request, 500)(scope, receive, send_with_headers)
        return None

    async def _refusal(self, request: Request) -> Response | None:
        """The answer to a request that must not reach the application."""
        self._require_own_pages(request)
        path, method = request.scope["path"], request.method
        if method == "GET" and path in ASSETS:
            return Response(ASSETS[path][0], media_type=ASSETS[path][1])
        if method == "POST" and path == "/sign-in":
            form = parse_qs((await request.body()).decode("latin-1"))
            # People paste the whole link as readily as its token.
            pasted = form.get("token", [""])[0].strip()
            onward = _local(form.get("onward", [""])[0])
            return self._sign_in(request, pasted.rpartition("/?token=")[2], onward)
        if method == "GET" and path == "/" and "token" in request.query_params:
            return self._sign_in(request, request.query_params["token"], "/")
        if not self._is_known(request):
            if wants_page(request):
                return page("sign_in.html", status=401, wrong=False, onward=_asked_for(request))
            message = "Send the token that the server printed, as 'Authorization: Bearer TOKEN'."
            return problem(request, 401, message, headers={"WWW-Authenticate": "Bearer"})
        length = request.headers.get("content-length", "")
        if length.isdecimal() and float(length) > self._access.most_bytes:
            raise _too_large(self._access.most_bytes)
        return None

    def _require_own_pages(self, request: Request) -> None:
        headers = request.headers
        host = headers.get("host", "").casefold()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        # Another site can point its own name at this machine, but cannot own a numeric address.
        if name not in self._hosts and not _is_address(name):
            message = (
                "This server does not answer to that name. "
                "Start it with `riskglass serve --allow-host NAME`."
            )
            raise HTTPException(400, message)
        foreign = headers.get("origin", f"http://{host}") not in (
            f"http://{host}",
            f"https://{host}",
        )
        followed_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign or (elsewhere and not followed_link):
            raise HTTPException(403, "Pages of other sites may not use this server.")

    def _is_known(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.casefold() == "bearer":
            return _same(token.strip(), self._access.token)
        # Browsers name the origin of all but a GET, so a change that names none is not the user's.
        from_own_page = request.method in ("GET", "HEAD") or "origin" in request.headers
        return from_own_page and _same(request.cookies.get(_cookie(request), ""), self._session)

    def _sign_in(self, request: Request, token: str, onward: str) -> Response:
        if not _same(token, self._access.token):
            return page("sign_in.html", status=401, wrong=True, onward=onward)
        # After a redirect from a link elsewhere, the browser would withhold a strict cookie.
        response = page("onward.html", address=onward)
        secure = request.scope["scheme"] == "https"
        response.set_cookie(
            _cookie(request), self._session, httponly=True, samesite="strict", secure=secure
        )
        return response


def _asked_for(request: Request) -> str:
    """The page to show after signing in. A form cannot be sent again, so it leads to the first."""
    path, query = quote(request.scope["path"]), request.scope["query_string"].decode("latin-1")
    return _local(f"{path}?{query}" if query else path) if request.method == "GET" else "/"


def _local(address: str) -> str:
    return address if _LOCAL_PAGE.fullmatch(address) else "/"


def _cookie(request: Request) -> str:
    """Cookies ignore ports, so two servers on one machine need two names."""
    return f"riskglass-{(request.scope.get('server') or ('', 0))[1]}"


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


def _too_large(most: int) -> HTTPException:
    return HTTPException(
        413,
        f"That is more than this server takes at once ({most / MEGABYTE:g} MB). Send less, or "
        "raise the limit with `riskglass serve --size-limit`.",
    )


def _limited(receive: Receive, most: int) -> Receive:
    """Stop a body as soon as it passes the limit, whatever length it declared."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > most:
            raise _too_large(most)
        return message

    return counting
