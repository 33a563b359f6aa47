"""Who gets in, tried over HTTP on consoles of the test's own."""

import asyncio
import re
import socket

import aiohttp
import pytest

from tests.harness.api_standin import StandIn
from tests.harness.browser import Console
from tests.harness.waiting import until

pytestmark = pytest.mark.slow

PUBLIC = "https://drover.example.com"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with StandIn(tmp_path_factory.mktemp("api")) as standin:
        yield standin


@pytest.fixture(scope="module")
def shared_console(api):
    with Console(api.kubeconfig, "--shared", "--upload-limit=1") as console:
        yield console
        assert "token-of" not in console.log()


def ask(url, method="GET", *, cookie=None, headers=None, **options):
    async def send():
        sent = (headers or {}) | ({"Cookie": cookie} if cookie else {})
        async with aiohttp.request(method, url, headers=sent, allow_redirects=False, **options) as response:
            response.words = await response.text()
            return response

    return asyncio.run(send())


def post_token(console, token, *, origin=None, **fields):
    headers = {"Origin": origin or console.url}
    return ask(f"{console.url}/sign-in/token", "POST", headers=headers, data={"token": token, **fields})


def cookie_of(response):
    return response.headers["Set-Cookie"].partition(";")[0]


def open_tab(console, cookie):
    return re.search(r"client_id\W+([-0-9a-f]{36})", ask(console.url, cookie=cookie).words)[1]


def socket_opens(console, tab, cookie, origin):
    async def connect():
        url = f"{console.url}/_nicegui_ws/socket.io/?client_id={tab}&EIO=4&transport=websocket"
        async with aiohttp.ClientSession() as http:
            try:
                async with http.ws_connect(url, origin=origin, headers={"Cookie": cookie}):
                    return True
            except aiohttp.WSServerHandshakeError:
                return False

    return asyncio.run(connect())


def test_a_laptops_link_works_once_and_its_session_expires(api):
    with Console(api.kubeconfig, "--session=3s") as console:
        assert ask(console.url).headers["Location"] == "/sign-in"
        assert ask(f"{console.url}/sign-in/link?key=").status == 401
        cookie = cookie_of(ask(console.link))
        assert ask(f"{console.url}/absent", cookie=cookie).status == 404  # A stranger is sent to sign in.
        assert "has been used" in ask(console.link).words
        until(lambda: ask(f"{console.url}/absent", cookie=cookie).status == 303, what="the session to expire")
        assert ask(console.new_link()).status == 303
        assert console.link.partition("key=")[2] not in console.log()


def test_a_console_that_nobody_opens_can_end_by_itself(api):
    with Console(api.kubeconfig, "--idle=100ms") as console:
        assert console.process.wait(60) == 0


def test_nothing_but_signing_in_is_open_to_strangers(shared_console):
    for path in ("/", "/jobs", "/cards", "/jobs/default/a/log", "/jobs/default/a/tensorboard", "/absent"):
        assert ask(shared_console.url + path).headers["Location"].startswith("/sign-in"), path
    assert "Set-Cookie" not in ask(f"{shared_console.url}/sign-in/link?key=").headers


def test_a_token_acts_as_its_own_user_and_reaches_no_page(api, shared_console):
    api.tokens.clear()
    entered = post_token(shared_console, " Bearer token-of-\nalice\n", next="/jobs?state=Failed")
    assert entered.headers["Location"] == "/jobs?state=Failed"
    assert re.search("HttpOnly.*SameSite=lax", entered.headers["Set-Cookie"])
    page = ask(f"{shared_console.url}/jobs", cookie=cookie_of(entered))
    assert "alice" in page.words
    assert "token-of" not in page.words + str(entered.headers)
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert "token-of-owner" not in api.tokens
    absent = ask(f"{shared_console.url}/absent", cookie=cookie_of(entered))
    assert (absent.status, "<h1>No such page</h1>" in absent.words, 'href="/jobs"' in absent.words) == (404, True, True)


@pytest.mark.parametrize("token", ["", "  ", "wrong-secret", "tökén"])
def test_a_wrong_token_is_refused_and_not_repeated(shared_console, token):
    refused = post_token(shared_console, token)
    assert (refused.status, "Set-Cookie" in refused.headers) == (401, False)
    assert "wrong-secret" not in refused.words


@pytest.mark.parametrize("target", ["//example.com", "/\\example.com", "https://example.com", "/\t/example.com"])
def test_signing_in_leads_to_no_other_site(shared_console, target):
    assert post_token(shared_console, "token-of-alice", next=target).headers["Location"] == "/"


def test_other_origins_can_only_link(shared_console):
    url, cookie = shared_console.url, cookie_of(post_token(shared_console, "token-of-alice"))
    neighbour = "http://127.0.0.1:1"
    assert post_token(shared_console, "token-of-alice", origin=neighbour).status == 403
    assert ask(f"{url}/sign-out", "POST", cookie=cookie).status == 403
    assert ask(url, cookie=cookie, headers={"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "cors"}).status == 403
    assert ask(url, cookie=cookie, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}).status == 200
    for place, status in (("document", 200), ("iframe", 403), ("object", 403)):
        headers = {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": place}
        assert ask(url, cookie=cookie, headers=headers).status == status
    assert ask(url, cookie=f"{cookie}; {cookie}").status == 303

    tab, stranger = open_tab(shared_console, cookie), cookie_of(post_token(shared_console, "token-of-bob"))
    assert socket_opens(shared_console, tab, cookie, url)
    assert not socket_opens(shared_console, tab, cookie, neighbour)
    assert not socket_opens(shared_console, tab, cookie, None)
    assert not socket_opens(shared_console, tab, stranger, url)

    assert ask(f"{url}/sign-out", "POST", cookie=cookie, headers={"Origin": url}).status == 303
    assert ask(url, cookie=cookie).status == 303


def test_a_socket_is_heard_only_by_its_own_sessions_tabs(shared_console):
    url = shared_console.url
    alice, bob = (cookie_of(post_token(shared_console, f"token-of-{name}")) for name in ("alice", "bob"))
    hers, his = open_tab(shared_console, alice), open_tab(shared_console, bob)

    async def answer_to_bob(tab):
        address = f"{url}/_nicegui_ws/socket.io/?client_id={his}&EIO=4&transport=websocket"
        async with aiohttp.ClientSession() as http, http.ws_connect(address, origin=url, headers={"Cookie": bob}) as ws:
            for packet in ("40", f'421["event", {{"client_id": "{tab}"}}]'):
                await ws.receive_str()
                await ws.send_str(packet)
            return await ws.receive_str()

    assert asyncio.run(answer_to_bob(his)) == "431[]"
    assert asyncio.run(answer_to_bob(hers)) == "431[false]"


def test_an_upload_past_the_limit_is_refused_unread(shared_console):
    url, cookie = shared_console.url, cookie_of(post_token(shared_console, "token-of-alice"))
    upload = f"{url}/_nicegui/client/{open_tab(shared_console, cookie)}/upload/1"
    refused = ask(upload, "POST", cookie=cookie, headers={"Origin": url, "Content-Length": str(2 << 20)})
    assert (refused.status, refused.words) == (413, "That is larger than the limit of 1 MiB.\n")


def test_behind_https_the_cookie_is_bound_to_the_host(api):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Console(api.kubeconfig, "--shared", f"--port={port}", f"--url={PUBLIC}:443/") as console:
        assert console.url == PUBLIC
        console.url = f"http://127.0.0.1:{port}"
        assert post_token(console, "token-of-alice").status == 403
        assert re.match("__Host-.*Secure", post_token(console, "token-of-alice", origin=PUBLIC).headers["Set-Cookie"])
