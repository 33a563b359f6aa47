"""A console in a process of its own, and Debian's Chromium to use it with.

Playwright's blocking API keeps an event loop in this thread, so a module that uses it has no async tests.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from drover.local import debian
from drover.local.programs import cached

PATIENCE_MS = 30_000


class Console:
    """`drover console`. `link` is the first line that it printed, and `log()` all that it said on stderr."""

    def __init__(self, kubeconfig, *flags, environment=None):
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115 - closed with the console
        command = [sys.executable, "-m", "drover", "console", "--kubeconfig", str(kubeconfig), *flags]
        # NiceGUI behaves otherwise where it sees pytest's variable.
        inherited = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        self.process = subprocess.Popen(command, env=inherited | (environment or {}), text=True, **pipes)
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.log()
        self.url = self.link.partition("/sign-in")[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=30)
        said = self.log()
        self._log.close()
        assert "Traceback" not in said, said

    def new_link(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()
        return self.process.stdout.readline().strip()

    def log(self):
        self._log.seek(0)
        return self._log.read()


@contextlib.contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(**_program()))
        browser.close()


def new_page(browser, *, width=1280, dark=False, **options):
    """A tab of a browser with no cookies. Its `faults` are script errors, and whatever the page's policy blocked."""
    context = browser.new_context(
        viewport={"width": width, "height": width * 10 // 16}, color_scheme="dark" if dark else "light", **options
    )
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.faults = faults = []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda said: faults.append(said.text) if "Content Security Policy" in said.text else None)
    return page


def visit(page, url):
    """Returns once the page's socket is open, since the server hears no click before that."""
    page.goto(url)
    connected(page)


def connected(page):
    page.wait_for_function("window.did_handshake")


def sign_in(page, console, token, *, at="/"):
    page.goto(f"{console.url}/sign-in?next={at}")
    page.get_by_label("Kubernetes token").fill(token)
    page.get_by_role("button", name="Sign in with the token").click()
    connected(page)


def token_of(cluster, namespace, name, *, role="edit"):
    """Of a new service account, `system:serviceaccount:NAMESPACE:NAME`, that has `role` in its namespace alone."""
    cluster.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}, namespace)
    account = f"--serviceaccount={namespace}:{name}"
    cluster.kubectl("create", "rolebinding", name, f"--clusterrole={role}", account, "-n", namespace)
    return cluster.kubectl("create", "token", name, "-n", namespace).stdout.strip()


def serious_faults(page):
    """What axe finds."""
    return [
        f"{violation['id']}: {node['html'][:200]}"
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"][:3]
    ]


def _program():
    """The system's own, or else Debian's packages, unpacked into the cache with no root."""
    if installed := shutil.which("chromium"):
        return {"executable_path": installed}
    root = cached(f"chromium-{debian.release()}", _unpack, print) / "root"
    libraries = ":".join({str(library.parent) for library in root.rglob("lib*.so*")})
    environment = os.environ | {"LD_LIBRARY_PATH": libraries, "FONTCONFIG_FILE": str(root / "fonts.conf")}
    return {"executable_path": root / "usr/lib/chromium/chromium", "env": environment}


def _unpack(folder):
    debian.unpack("chromium", [], folder, print, also=["chromium-common", "fonts-dejavu-core"])
    fonts = f"<dir>{folder}/root/usr/share/fonts</dir><cachedir>{folder}/fonts</cachedir>"
    (folder / "root/fonts.conf").write_text(f"<fontconfig>{fonts}</fontconfig>")
