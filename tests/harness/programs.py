"""Servers and frameworks that only tests need, fetched once into the cache that local clusters use."""

import asyncio
import hashlib
import shutil
import sys

import rattler

from drover.local import debian
from drover.local.programs import cached


def conda_prefix(*specs):
    """A folder with these conda-forge packages installed; their programs are in its `bin`."""

    async def install(prefix):
        gateway = rattler.Gateway(cache_dir=prefix.with_name("test-downloads") / "index")
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine)
        await rattler.install(records, prefix, cache_dir=prefix.with_name("test-downloads"), show_progress=False)

    name = f"test-{hashlib.sha256(repr(specs).encode()).hexdigest()[:12]}"
    return cached(name, lambda prefix: asyncio.run(install(prefix)), _tell)


def promtool():
    """conda-forge's Prometheus comes without it. None on a system that has neither it nor apt."""
    if (installed := shutil.which("promtool")) or not debian.available():
        return installed
    name = f"test-promtool-{debian.release()}"
    return cached(name, lambda folder: debian.unpack("prometheus", ["promtool"], folder, _tell), _tell) / "bin/promtool"


def _tell(news):
    print(news, file=sys.stderr)
