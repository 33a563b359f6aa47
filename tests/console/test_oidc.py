"""Which ID tokens are taken, and their renewal. tests/cluster/test_console_oidc.py has the whole flow."""

import time

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet

from drover.console import oidc
from drover.console.access import Access
from drover.console.settings import Provider
from drover.errors import Forbidden
from drover.kube.config import load_config
from tests.harness.api_standin import StandIn

ISSUER = "https://sso.example.com"
KEY = ECKey.generate_key(auto_kid=True)
ATTEMPT = oidc.Attempt("/")


def token(key=KEY, **changes):
    claims = {"iss": ISSUER, "aud": ["drover"], "sub": "carol", "nonce": ATTEMPT.nonce, "exp": int(time.time()) + 600}
    return jwt.encode({"alg": "ES256", "kid": KEY.kid}, claims | changes, key)


def grant_answered(monkeypatch, *answers):
    left = list(answers)

    async def ask(url, form=None, client=None):
        endpoints = {"issuer": ISSUER, "authorization_endpoint": "ask", "token_endpoint": "token", "jwks_uri": "keys"}
        return left.pop(0) if url == "token" else KeySet([KEY]).as_dict() if url == "keys" else endpoints

    monkeypatch.setattr(oidc, "_ask", ask)
    return oidc.Grant(Provider(issuer=ISSUER, client_id="drover"), "callback")


@pytest.mark.parametrize(
    "wrong", [{"nonce": "old"}, {"aud": "other"}, {"iss": "https://other"}, {"exp": 1}, {"key": ECKey.generate_key()}]
)
async def test_a_token_that_is_not_for_this_sign_in_is_refused(monkeypatch, wrong):
    with pytest.raises(Forbidden, match="not valid"):
        await grant_answered(monkeypatch, {"id_token": token(**wrong)}).redeem(ATTEMPT, "code")


async def test_a_token_is_renewed_just_before_it_expires(monkeypatch):
    first, second = token(exp=int(time.time()) + 20), token()
    grant = grant_answered(monkeypatch, {"id_token": first, "refresh_token": "again"}, {"id_token": second})
    assert await grant.redeem(ATTEMPT, "code") == first
    assert [await grant.renew(), await grant.renew()] == [second, None]


async def test_without_renewal_the_session_ends_with_its_token(monkeypatch):
    first = {"id_token": token(exp=int(time.time()) - 1), "refresh_token": "again"}
    grant = grant_answered(monkeypatch, first, {"error": "invalid_grant"})
    await grant.redeem(ATTEMPT, "code")
    assert await grant.renew() is None
    with pytest.raises(Forbidden, match="expired"):
        await grant.renew()


@pytest.mark.slow
async def test_the_client_takes_up_a_renewed_token(tmp_path):
    with StandIn(tmp_path) as api:
        async with Access(load_config(api.kubeconfig)) as access:
            await access.ping()
            access.kube.config.user.token = "token-of-renewed"
            await access.ping()
        assert api.tokens == {"token-of-owner", "token-of-renewed"}
