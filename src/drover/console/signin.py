"""The three ways in: a one-time link to the kubeconfig's user, a Kubernetes token, and an OpenID provider."""

import base64
import contextlib
import dataclasses
import re
import secrets
import time

import htpy as h
import msgspec
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from drover.console.guard import cookie, cookie_name, origin
from drover.console.markup import link, lone_page, problem
from drover.console.oidc import Attempt, Grant
from drover.console.sessions import Renewal, Sessions
from drover.console.settings import Settings
from drover.errors import DroverError, Forbidden, InvalidInput
from drover.kube.config import Config, User

LINK_SECONDS = 600
_TRIP_SECONDS = 600
_TOKEN = re.compile(r"[!-~]+")
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")
_PASTE = "Such as what `kubectl create token NAME` prints."


class SignIn:
    def __init__(self, settings: Settings, sessions: Sessions) -> None:
        self._settings, self._sessions = settings, sessions
        self._link, self._link_expires = "", 0.0

    def routes(self) -> list[Route]:
        routes = [Route("/sign-in", self._form), Route("/sign-out", self._leave, methods=["POST"])]
        if not self._settings.shared:
            return [*routes, Route("/sign-in/link", self._by_link)]
        if self._settings.provider:
            routes += [Route("/sign-in/oidc", self._to_provider), Route("/sign-in/callback", self._from_provider)]
        return [*routes, Route("/sign-in/token", self._by_token, methods=["POST"])]

    def new_link(self) -> str:
        """Its path. Any earlier link is void."""
        self._link, self._link_expires = secrets.token_urlsafe(24), time.monotonic() + LINK_SECONDS
        return f"/sign-in/link?key={self._link}"

    async def _form(self, request: Request) -> Response:
        return self._page(_target(request.query_params.get("next")))

    async def _by_link(self, request: Request) -> Response:
        given = request.query_params.get("key", "").encode()
        if time.monotonic() >= self._link_expires or not secrets.compare_digest(given, self._link.encode()):
            if request.scope["drover.session"]:
                return RedirectResponse("/", 303)
            return self._page("/", Forbidden("That link has been used, or has expired."))
        self._link_expires = 0.0
        return await self._enter(request, self._settings.config, "/")

    async def _by_token(self, request: Request) -> Response:
        async with request.form() as form:
            token, target = str(form.get("token", "")), _target(str(form.get("next")))
        token = re.sub(r"(?i)^bearer\s+|\s", "", token.strip().strip("\"'"))  # As terminals wrap and people copy it.
        if not _TOKEN.fullmatch(token):
            return self._page(target, InvalidInput("That is not a token.", _PASTE))
        return await self._enter(request, self._bearing(token), target)

    async def _to_provider(self, request: Request) -> Response:
        attempt = Attempt(_target(request.query_params.get("next")))
        try:
            response = RedirectResponse(await self._grant(request).address(attempt), 303)
        except DroverError as error:
            return self._page(attempt.target, error)
        # The browser keeps the trip, so that strangers can fill no table here.
        trip = base64.b16encode(msgspec.json.encode(dataclasses.astuple(attempt))).decode()
        self._set_cookie(request, response, trip, _TRIP_SECONDS, "-trip")
        return response

    async def _from_provider(self, request: Request) -> Response:
        attempt, grant, query = None, self._grant(request), request.query_params
        with contextlib.suppress(ValueError, msgspec.DecodeError):
            trip = base64.b16decode(cookie(request, f"{cookie_name(request, self._settings)}-trip"))
            attempt = Attempt(*msgspec.json.decode(trip, type=tuple[str, str, str, str]))
        try:
            if "error" in query:
                raise Forbidden("The provider did not sign you in.")
            if attempt is None or attempt.state != query.get("state"):
                raise Forbidden("This sign-in was not begun in this browser, or took too long.", "Try again.")
            token = await grant.redeem(attempt, query.get("code", ""))
            response = await self._enter(request, self._bearing(token), _target(attempt.target), grant.renew)
        except DroverError as error:
            response = self._page("/", error)
        self._set_cookie(request, response, "", 0, "-trip")
        return response

    async def _leave(self, request: Request) -> Response:
        request.scope["drover.session"].ending.set()
        self._set_cookie(request, response := RedirectResponse("/sign-in", 303), "", 0)
        return response

    async def _enter(self, request: Request, config: Config, target: str, renewal: Renewal | None = None) -> Response:
        try:
            key = await self._sessions.open(config, renewal)
        except Forbidden as error:
            hint = "The API server must trust this provider and this client ID." if renewal else ""
            return self._page(target, Forbidden(error.message, hint))
        except DroverError as error:
            return self._page(target, error)
        if earlier := request.scope["drover.session"]:
            earlier.ending.set()
        self._set_cookie(request, response := RedirectResponse(target, 303), key, int(self._sessions.seconds))
        return response

    def _bearing(self, token: str) -> Config:
        return Config(self._settings.config.cluster, User(token=token))

    def _grant(self, request: Request) -> Grant:
        assert self._settings.provider
        return Grant(self._settings.provider, f"{origin(request, self._settings)}/sign-in/callback")

    def _set_cookie(self, request: Request, response: Response, value: str, seconds: int, suffix: str = "") -> None:
        name, secure = cookie_name(request, self._settings) + suffix, self._settings.url.startswith("https:")
        response.set_cookie(name, value, max_age=seconds, httponly=True, secure=secure, samesite="lax")

    def _page(self, target: str, error: DroverError | None = None) -> Response:
        document = lone_page("Sign in", problem(error) if error else None, self._ways(target))
        return HTMLResponse(document, 401 if error else 200)

    def _ways(self, target: str) -> h.Node:
        if not self._settings.shared:
            return h.p[
                "Open the link that ",
                h.code["drover console"],
                " printed. Each link works once: press Enter in that terminal for another.",
            ]
        provider = self._settings.provider is not None
        return [
            provider
            and [
                h.a(".button.primary", href=link("/sign-in/oidc", next=target))["Sign in with single sign-on"],
                h.p(".muted.or")["or"],
            ],
            h.form(method="post", action="/sign-in/token")[
                h.input(type="hidden", name="next", value=target),
                h.label(for_="token")["Kubernetes token"],
                h.input("#token", name="token", type="password", autocomplete="off", required=True),
                h.p(".muted")["Such as what ", h.code["kubectl create token NAME"], " prints."],
                h.button(class_=["button", not provider and "primary"])["Sign in with the token"],
            ],
        ]


def _target(wanted: str | None) -> str:
    """Where to go once signed in: never to another site."""
    return wanted if wanted and len(wanted) < 1500 and _OWN_PATH.fullmatch(wanted) else "/"
