"""The image's three layers, each kept in the cache until what it is made of changes."""

import datetime
import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from drover.local.home import lock
from drover.local.layers import ARCHITECTURE
from drover.local.programs import cache_folder
from image import base, contents, oci, wheels
from image.contents import Machine
from image.programs import run
from image.wheels import CHECKOUT

Report = Callable[[str], None]


def build(machine: Machine, report: Report) -> list[oci.Layer]:
    wheels.compiler_for(machine)
    recipe = _digest(CHECKOUT / f"image/{name}.py" for name in ("base", "contents", "layers", "oci", "wheels"))
    pins = recipe + _digest([CHECKOUT / "pyproject.toml", CHECKOUT / "constraints.txt"])
    sources = _digest(path for name in ("src", "chart", "native") for path in (CHECKOUT / name).rglob("*"))
    today = datetime.datetime.now(datetime.UTC).date()  # So that Debian's security updates arrive.
    here = contents.MACHINES[ARCHITECTURE]

    def debian(of: Machine, python: Path | None) -> Path:
        def fill(root: Path) -> None:
            with tempfile.TemporaryDirectory() as scratch:
                base.fill(root, of, Path(scratch))

        return _cached(f"debian-{of.name}", f"{recipe}{today}", fill, python, report)

    python = debian(here, None) / "root"
    folders = [
        debian(machine, python),
        _cached(f"wheels-{machine.name}", pins, lambda root: wheels.fill_dependencies(root, machine), python, report),
        _cached(
            f"drover-{machine.name}", pins + sources, lambda root: wheels.fill_drover(root, machine), python, report
        ),
    ]
    return [oci.Layer(folder / "layer.tar.gz", (folder / "diff-id").read_text()) for folder in folders]


def _cached(name: str, key: str, fill: Callable[[Path], None], python: Path | None, report: Report) -> Path:
    """A layer replaces its forerunner, so the cache does not grow. Without `python`, the layer brings its own."""
    folder = cache_folder() / "image" / name
    root, stamp = folder / "root", folder / "key"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / ".lock").open("w") as file:
        lock(file.fileno(), lambda: report("Waiting for another build"))
        if not stamp.exists() or stamp.read_text() != key:
            report(f"Building the layer {name}")
            shutil.rmtree(folder, ignore_errors=True)
            root.mkdir(parents=True)
            fill(root)
            _compile(root, python or root)
            (folder / "diff-id").write_text(oci.pack(root, folder / "layer.tar.gz").diff_id)
            if python:
                shutil.rmtree(root)
            stamp.write_text(key)
    return folder


def _compile(root: Path, python: Path) -> None:
    """Containers cannot write, so they would compile at every start. Bytecode is the same for every machine."""
    libraries = [*python.glob("lib/*-linux-gnu"), *python.glob("usr/lib/*-linux-gnu")]
    program = str(python / "usr/bin/python3")
    loader = next(libraries[0].glob("ld-linux-*"))
    run(
        *(str(loader), "--library-path", ":".join(map(str, libraries)), "--argv0", program),
        *(program, "-ISB", "-m", "compileall", "-qf", "-j2", "--invalidation-mode=unchecked-hash"),
        *("-s", str(root), "-p", "/", "-e", str(root)),
        *root.glob(f"usr/**/lib/python{contents.PYTHON}"),
    )


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(each for each in paths if each.is_file() and "__pycache__" not in each.parts):
        digest.update(f"{path.relative_to(CHECKOUT)}\0".encode() + path.read_bytes())
    return digest.hexdigest()
