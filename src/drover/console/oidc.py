"""OpenID Connect's code flow, with PKCE. What comes of it is an ID token, for the API server to judge."""

import functools
import secrets
import ssl
import time
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from drover.console.settings import Provider
from drover.errors import Forbidden, Misconfigured, Unreachable

_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "ES", "PS") for bits in (256, 384, 512)]
_EARLY_SECONDS = 30
_LEEWAY_SECONDS = 60


def _secret() -> str:
    return secrets.token_urlsafe(32)


@dataclass(frozen=True, repr=False)
class Attempt:
    """One browser's trip to the provider."""

    target: str
    state: str = field(default_factory=_secret)
    nonce: str = field(default_factory=_secret)
    verifier: str = field(default_factory=_secret)


class Grant:
    """One user's tokens."""

    def __init__(self, provider: Provider, callback: str) -> None:
        self._provider, self._callback = provider, callback
        self._refresh_token, self._subject, self._expires = "", "", 0.0

    async def address(self, attempt: Attempt) -> str:
        address: str = prepare_grant_uri(
            (await self._discover())["authorization_endpoint"],
            self._provider.client_id,
            "code",
            self._callback,
            self._provider.scopes,
            attempt.state,
            nonce=attempt.nonce,
            code_challenge=create_s256_code_challenge(attempt.verifier),
            code_challenge_method="S256",
        )
        return address

    async def redeem(self, attempt: Attempt, code: str) -> str:
        form = {"code": code, "redirect_uri": self._callback, "code_verifier": attempt.verifier}
        return await self._obtain({"grant_type": "authorization_code", **form}, nonce=attempt.nonce)

    async def renew(self) -> str | None:
        """A new token, if one is due. Forbidden once the last has expired."""
        if time.time() < self._expires - (_EARLY_SECONDS if self._refresh_token else 0):
            return None
        if not self._refresh_token:
            raise Forbidden("The ID token has expired.")
        form = {"grant_type": "refresh_token", "refresh_token": self._refresh_token}
        try:
            return await self._obtain(form, sub=self._subject)
        except Forbidden:  # Not every provider renews ID tokens. The one in hand is good until its time.
            self._refresh_token = ""
            return None

    async def _obtain(self, form: dict[str, str], **expected: str) -> str:
        provider, endpoints = self._provider, await self._discover()
        answer = await _ask(endpoints["token_endpoint"], form | {"client_id": provider.client_id}, provider)
        if not isinstance(token := answer.get("id_token"), str):
            raise Forbidden(f"The provider gave no ID token: {answer.get('error', 'the scopes must include openid')}.")
        keys: Any = await _ask(endpoints["jwks_uri"])
        wanted = {"iss": endpoints["issuer"], "aud": provider.client_id, **expected}
        rules: Any = {name: {"essential": True, "value": value} for name, value in wanted.items()}
        try:
            claims = jwt.decode(token, KeySet.import_key_set(keys), _ALGORITHMS).claims
            jwt.JWTClaimsRegistry(leeway=_LEEWAY_SECONDS, exp={"essential": True}, **rules).validate(claims)
        except (JoseError, ValueError, KeyError) as error:
            raise Forbidden(f"The provider's ID token is not valid: {type(error).__name__}.") from None
        self._refresh_token = answer.get("refresh_token") or self._refresh_token
        self._subject, self._expires = claims.get("sub", ""), claims["exp"]
        return token

    async def _discover(self) -> dict[str, Any]:
        issuer = self._provider.issuer.rstrip("/")
        found = await _ask(f"{issuer}/.well-known/openid-configuration")
        is_whole = found.keys() >= {"authorization_endpoint", "token_endpoint", "jwks_uri"}
        if not is_whole or str(found.get("issuer")).rstrip("/") != issuer:
            raise Misconfigured(f"{issuer} is not the issuer of an OpenID provider.", "Check --oidc-issuer.")
        return found


@functools.cache
def _trust() -> ssl.SSLContext:
    """Not aiohttp's own, which the command line leaves empty to start faster."""
    return ssl.create_default_context()


async def _ask(url: str, form: dict[str, str] | None = None, client: Provider | None = None) -> dict[str, Any]:
    auth = aiohttp.BasicAuth(client.client_id, client.client_secret) if client and client.client_secret else None
    headers = {"Authorization": auth.encode()} if auth else {}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(15), trust_env=True) as http,
            http.request("POST" if form else "GET", url, data=form, headers=headers, ssl=_trust()) as response,
        ):
            answer = await response.json(content_type=None)
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise Unreachable(f"The sign-in provider gave no answer at {url}: {type(error).__name__}.") from None
    return answer if isinstance(answer, dict) else {}
