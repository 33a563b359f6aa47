"""Sign-in through a real OpenID provider, into a real API server that trusts it. That takes no node."""

import contextlib
import json
import socket
import subprocess
import threading

import oidc_provider_mock
import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from drover.local import programs
from drover.local.certificates import Authority, ensure_signing_key
from tests.harness.browser import Console, chromium, connected, new_page
from tests.harness.waiting import until

CLIENT = "drover"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def issuer(tmp_path):
    """Its address, and the paths that it has been asked for."""
    Authority.open(tmp_path).write_pair(tmp_path / "serving", "serving", hosts=["127.0.0.1"])
    provider = oidc_provider_mock.app(require_nonce=True)
    asked = []

    def recording(environ, start_response):
        asked.append(environ["PATH_INFO"])
        return provider(environ, start_response)

    pair = (str(tmp_path / "serving.crt"), str(tmp_path / "serving.key"))
    server = make_server("127.0.0.1", 0, recording, threaded=True, ssl_context=pair)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"https://127.0.0.1:{server.server_port}", asked
    server.shutdown()


@pytest.fixture
def kubeconfig(tmp_path, issuer):
    find, port = programs.fetch(offline=True, report=print).find, free_port()
    ensure_signing_key(tmp_path / "accounts.key")
    store = f"http://127.0.0.1:{free_port()}"
    etcd = [
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
    ]
    api = [
        *("--bind-address=127.0.0.1", f"--secure-port={port}", f"--etcd-servers={store}"),
        *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
        *("--tls-cert-file=serving.crt", "--tls-private-key-file=serving.key", "--client-ca-file=ca.crt"),
        *("--service-account-issuer=local", "--service-account-key-file=accounts.key"),
        *("--service-account-signing-key-file=accounts.key", "--authorization-mode=RBAC"),
        *(f"--oidc-issuer-url={issuer[0]}", f"--oidc-client-id={CLIENT}", "--oidc-ca-file=ca.crt"),
        "--oidc-username-prefix=sso:",
    ]
    path = tmp_path / "kubeconfig"
    Authority.open(tmp_path).write_kubeconfig(path, f"https://127.0.0.1:{port}", "admin", "system:masters")
    with contextlib.ExitStack() as running:
        for name, flags in (("etcd", etcd), ("kube-apiserver", api)):
            log = running.enter_context((tmp_path / f"{name}.log").open("w"))
            process = running.enter_context(subprocess.Popen([find(name), *flags], cwd=tmp_path, stderr=log))
            running.callback(process.kill)
        ready = [find("kubectl"), f"--kubeconfig={path}", "get", "--raw=/readyz"]
        until(lambda: subprocess.run(ready, capture_output=True).returncode == 0, what="the API server")
        yield path


def test_a_user_signs_in_at_the_provider_and_has_only_their_own_rights(tmp_path, issuer, kubeconfig):
    address, asked = issuer
    environment = {"SSL_CERT_FILE": str(tmp_path / "ca.crt"), "DROVER_OIDC_CLIENT_SECRET": "client-secret"}
    flags = ("--shared", f"--oidc-issuer={address}", f"--oidc-client-id={CLIENT}")
    with Console(kubeconfig, *flags, environment=environment) as console, chromium() as browser:
        page = new_page(browser, ignore_https_errors=True)
        page.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())  # The mock's own stylesheet.
        page.goto(f"{console.url}/sign-in/callback?code=made-up&state=made-up")
        expect(page.get_by_role("alert")).to_contain_text("not begun in this browser")
        # The API server looks for the provider only some seconds after it is ready.
        until(lambda: any("well-known" in path for path in asked), what="the API server to find the provider")

        page.goto(f"{console.url}/jobs?state=Failed")
        page.get_by_role("link", name="single sign-on").click()
        page.locator("input[name=sub]").fill("carol")
        page.keyboard.press("Enter")
        expect(page).to_have_url(f"{console.url}/jobs?state=Failed")
        connected(page)
        expect(page.get_by_title("sso:carol")).to_be_visible()
        expect(page.get_by_text("You may not list jobs in namespace default.")).to_be_visible()

        everything = page.content() + json.dumps(page.context.cookies()) + console.log()
        assert "eyJ" not in everything  # How every ID token starts.
        assert "client-secret" not in everything
