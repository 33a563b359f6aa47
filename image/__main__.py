import os
import sys
import tempfile
from pathlib import Path

import click

from drover.errors import DroverError
from drover.local.images import canonical
from drover.local.layers import ARCHITECTURE
from drover.version import VERSION
from image import contents, layers, oci
from image.programs import crane, run


@click.command()
@click.option("--arch", "machines", multiple=True, default=[ARCHITECTURE], type=click.Choice(list(contents.MACHINES)))
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=f"dist/drover-{VERSION}.tar")
@click.option("--push", metavar="NAME[:TAG]", help="Also push it, as the user that `docker login` signed in.")
@click.option("--root", type=click.Path(file_okay=False, path_type=Path), help="Only unpack its files in this folder.")
def main(machines: tuple[str, ...], out: Path, push: str | None, root: Path | None) -> None:
    """Build Drover's image as an OCI archive."""
    os.umask(0o022)
    given = push or "drover"
    name = canonical(given if ":" in given.rpartition("/")[2] else f"{given}:{VERSION}")
    images = {machine: layers.build(contents.MACHINES[machine], _report) for machine in machines}
    if root:
        root.mkdir(parents=True, exist_ok=True)
        for layer in images[machines[0]]:
            run("tar", "--extract", "--same-permissions", "--file", layer.file, "--directory", root)
        return
    oci.write_archive(out, name, images)
    click.echo(f"Wrote {out}: {out.stat().st_size / 2**20:.0f} MiB, for {' and '.join(images)}.")
    if push:
        click.echo(f"Pushed {_push(out, name)}")


def _push(archive: Path, name: str) -> str:
    with tempfile.TemporaryDirectory() as layout:
        run("tar", "--extract", "--file", archive, "--directory", layout)
        return run(crane(_report), "push", layout, name).strip()


def _report(progress: str) -> None:
    click.echo(f"* {progress}", err=True)


if __name__ == "__main__":
    try:
        main(prog_name="python -m image")
    except (DroverError, OSError) as error:
        sys.exit(f"error: {error}")
