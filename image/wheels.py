"""The upper layers: the wheels that constraints.txt pins, and Drover with its two C programs."""

import platform
import re
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from drover.bundled import EXEC_HELPER, LIMITER
from drover.errors import Misconfigured
from drover.local import exec_helper, limiter
from drover.local.programs import cache_folder
from image import contents
from image.contents import Machine
from image.programs import run

CHECKOUT = Path(__file__).resolve().parents[1]
_LIMITER_GLIBC = 17  # It loads into users' images, the oldest of which are CentOS 7.


def fill_dependencies(root: Path, machine: Machine) -> None:
    site = root / contents.SITE_PACKAGES
    run(
        *(sys.executable, "-m", "uv", "pip", "install", "--quiet", "--link-mode=copy", "--only-binary=:all:"),
        *(f"--python={sys.executable}", f"--target={site}", f"--python-version={contents.PYTHON}"),
        f"--python-platform={machine.uname}-manylinux_{contents.GLIBC}",
        *("--requirements=pyproject.toml", f"--extra={contents.EXTRAS}", "--constraints=constraints.txt"),
        cwd=CHECKOUT,
    )
    shutil.rmtree(site / "bin")  # Their first lines name this machine's Python.
    for tests in list(site.glob("numpy/**/tests")):
        shutil.rmtree(tests, ignore_errors=True)
    for unused in (*site.rglob("*.js.map"), *site.glob("tensorboard_data_server/bin/server"), *site.glob(".lock")):
        unused.unlink()


def fill_drover(root: Path, machine: Machine) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={scratch}", cwd=CHECKOUT)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(root / contents.SITE_PACKAGES)
    for name, (module, function) in contents.COMMANDS.items():
        script = f"#!/usr/bin/python3\nimport sys\nfrom {module} import {function}\nsys.exit({function}())\n"
        _add_program(root, Path("/usr/local/bin", name), script.encode())
    compiler, cache = compiler_for(machine), cache_folder() / "native"
    library = limiter.build(cache, program=compiler).read_bytes()
    if (needed := max(map(int, re.findall(rb"GLIBC_2\.([0-9]+)", library)))) > _LIMITER_GLIBC:
        raise Misconfigured(
            f"Built with this machine's {compiler}, the limiter needs glibc 2.{needed}, which many jobs' images lack.",
            "Build on Debian 12, or from the Containerfile.",
        )
    _add_program(root, LIMITER, library)
    _add_program(root, EXEC_HELPER, exec_helper.build(cache, program=compiler).read_bytes())


def compiler_for(machine: Machine) -> str:
    compiler = "cc" if machine.uname == platform.machine() else f"{machine.uname}-linux-gnu-gcc"
    if not shutil.which(compiler):
        cross = f"gcc-{machine.uname.replace('_', '-')}-linux-gnu libc6-dev-{machine.name}-cross"
        raise Misconfigured(
            f"The image for {machine.name} needs the compiler {compiler}.",
            f"Install it: sudo apt-get install {'gcc libc6-dev' if compiler == 'cc' else cross}",
        )
    return compiler


def _add_program(root: Path, path: Path, content: bytes) -> None:
    file = root / path.relative_to("/")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    file.chmod(0o755)
