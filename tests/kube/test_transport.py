import asyncio
import gc
import json
import socket
import sys
import weakref

import pytest
from aiohttp import web

from drover.errors import Conflict, DroverError, Forbidden, InvalidInput, Misconfigured, NotFound, Unreachable
from drover.kube import transport
from drover.kube.config import ExecPlugin, User
from drover.kube.errors import AlreadyExists, NotServed
from drover.objects.resources import PODS


def status(code, reason="", **headers):
    return web.json_response({"reason": reason, "message": "no"}, status=code, headers=headers)


async def get(client, name="p"):
    async with client:
        return await client.get(PODS, name, namespace="n", into=dict)


async def test_it_waits_as_long_as_it_is_told_to(server, monkeypatch):
    pauses, sleep = [], asyncio.sleep

    async def no_time(seconds):
        pauses.append(seconds)
        await sleep(0)

    monkeypatch.setattr(transport.asyncio, "sleep", no_time)
    server.answers = [
        status(429, **{"Retry-After": "7"}),
        status(429),
        status(503, **{"Retry-After": "999"}),
        {"ok": 1},
    ]
    assert await get(server.client()) == {"ok": 1}
    assert [pause for pause in pauses if pause] == [7, 1, 30]


async def test_it_does_not_wait_for_ever(server):
    server.answers = [status(429, **{"Retry-After": "0"}) for _ in range(20)]
    with pytest.raises(Unreachable):
        await get(server.client())
    assert len(server.requests) == 8


@pytest.mark.parametrize(
    ("code", "reason", "error"),
    [
        (401, "", Forbidden),
        (403, "Forbidden", Forbidden),
        (404, "NotFound", NotFound),
        (404, "", NotServed),
        (409, "AlreadyExists", AlreadyExists),
        (409, "Conflict", Conflict),
        (422, "Invalid", InvalidInput),
        (500, "", Unreachable),
        (302, "", DroverError),
    ],
)
async def test_refusals_can_be_told_apart(server, code, reason, error):
    server.answers = [status(code, reason)]
    with pytest.raises(DroverError) as raised:
        await get(server.client())
    assert type(raised.value) is error


async def test_a_server_that_is_still_starting_forbids_nothing(server):
    said = {"reason": "Forbidden", "message": 'nodes "node3" is forbidden: not yet ready to handle request'}
    server.answers = [web.json_response(said, status=403)]
    with pytest.raises(Unreachable, match="still starting"):
        await get(server.client())


async def test_a_server_that_is_no_api_server(server):
    server.answers = [web.Response(text="<html>Sign in to the Wi-Fi</html>")]
    with pytest.raises(DroverError, match="not what the Kubernetes API gives"):
        await get(server.client())


async def test_a_closed_port_is_named(server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"https://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(Unreachable, match=f"Cannot reach the cluster at {address}: connection refused"):
            await get(server.client(server=address))


@pytest.mark.parametrize("name", ["", "..", "a/b", "%2e", "a\nb"])
async def test_a_name_cannot_reach_another_path(server, name):
    with pytest.raises(InvalidInput):
        await get(server.client(), name)
    assert not server.requests


async def test_a_rotated_token_is_read_when_the_old_one_is_refused(server, tmp_path):
    token = tmp_path / "token"
    token.write_text("old\n")
    server.answers = [{}, status(401), {}]
    async with server.client(User(token_file=str(token))) as client:
        await client.get(PODS, "p", into=dict)
        token.write_text("new\n")
        await client.get(PODS, "p", into=dict)
    assert [each.headers["Authorization"] for each in server.requests] == ["Bearer old", "Bearer old", "Bearer new"]


@pytest.mark.parametrize(("expires", "runs"), [("2999-01-01T00:00:00Z", 1), ("2001-01-01T00:00:00Z", 2)])
async def test_a_credential_plugin_runs_again_only_when_its_token_has_expired(server, tmp_path, expires, runs):
    issued = json.dumps({"status": {"token": "issued", "expirationTimestamp": expires}})
    log = f"open({str(tmp_path / 'asked')!r}, 'a')"
    script = f"import os; print(os.environ['KUBERNETES_EXEC_INFO'], file={log}); print({issued!r})"
    plugin = ExecPlugin(command=sys.executable, args=["-c", script], provide_cluster_info=True)
    server.answers = [{}, {}]
    async with server.client(User(plugin=plugin, as_user="ada", as_groups=["a", "b"])) as client:
        for _ in range(2):
            await client.get(PODS, "p", into=dict)

    asked = [json.loads(line) for line in (tmp_path / "asked").read_text().splitlines()]
    assert [each["spec"]["cluster"]["server"] for each in asked] == [server.url] * runs
    headers = server.requests[-1].headers
    assert (headers["Authorization"], headers["Impersonate-User"]) == ("Bearer issued", "ada")
    assert headers.getall("Impersonate-Group") == ["a", "b"]


async def test_a_missing_credential_plugin_gives_its_own_hint(server):
    with pytest.raises(Misconfigured, match="brew install it"):
        await get(server.client(User(plugin=ExecPlugin(command="no-such-plugin", install_hint="brew install it"))))


async def test_an_http_proxy_and_a_server_with_a_path(server):
    server.answers = [{"ok": 1}]
    await get(server.client(server="http://cluster.invalid/k8s/c-1/", proxy_url=server.url))
    assert str(server.requests[0].url) == "http://cluster.invalid/k8s/c-1/api/v1/namespaces/n/pods/p"


async def test_a_socks_proxy(server):
    asked = []

    async def socks(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\5\0")
        asked.append(await reader.readexactly((await reader.readexactly(5))[4]))
        await reader.readexactly(2)
        writer.write(b"\5\0\0\1" + bytes(6))
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
        writer.close()

    async with await asyncio.start_server(socks, "127.0.0.1", 0) as proxy:
        url = f"socks5://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        assert await get(server.client(server="http://cluster.invalid", proxy_url=url)) == {}
    assert asked == [b"cluster.invalid"]


@pytest.mark.parametrize(
    ("address", "proxied"),
    [
        ("10.1.2.3", False),
        ("api.corp.invalid", False),
        ("127.0.0.1", False),
        ("localhost", False),
        ("172.16.0.1", True),
    ],
)
def test_the_environments_proxy_is_read_as_kubectl_reads_it(monkeypatch, address, proxied):
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", ".corp.invalid, 10.0.0.0/8")
    assert transport._environment_proxy(f"https://{address}:6443") == ("http://proxy.invalid:3128" if proxied else None)


async def test_a_refusal_is_freed_without_the_garbage_collector(server):
    server.answers = [status(404, "NotFound")]
    gc.disable()
    try:
        try:
            await get(server.client())
        except NotFound as error:
            refusal = weakref.ref(error)
        assert refusal() is None
    finally:
        gc.enable()
