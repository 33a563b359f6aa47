"""Runs Helm 3 or 4 on the chart that this package carries."""

import asyncio
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE

import yaml

from drover.bundled import CHART
from drover.errors import Conflict, DroverError, InvalidInput, Misconfigured
from drover.install.values import advice
from drover.objects.installation import USUAL_NAMESPACE
from drover.objects.meta import Json

_OLDEST = (3, 17)
_GET_HELM = "Install Helm 3.17 or later: https://helm.sh/docs/intro/install/"
_NOISE = re.compile(r"^(level=|WARNING: |Use --debug flag|drover:$|Error: values don't meet)")
_TAKEN = re.compile(r"another operation \(.*\) is in progress|release: already exists|a name that is still in use")


class Busy(Conflict):
    """Another Helm got there first, so what the cluster has now is its work."""


@dataclass(frozen=True)
class Release:
    name: str = "drover"
    namespace: str = USUAL_NAMESPACE


@dataclass(frozen=True)
class Helm:
    program: str
    major: int
    cluster_flags: Sequence[str] = ()
    environment: Mapping[str, str] | None = None

    @classmethod
    async def find(cls, kubeconfig: str | None = None, context: str | None = None) -> "Helm":
        if (program := shutil.which("helm")) is None:
            raise Misconfigured("There is no program `helm` on PATH.", _GET_HELM)
        told = await cls(program, 0)._run("version", "--short")
        found = re.search(r"v([0-9]+)\.([0-9]+)", told)
        if not found or (int(found[1]), int(found[2])) < _OLDEST:
            raise Misconfigured(f"{program} is Helm {told.strip()[:40]}, which is too old.", _GET_HELM)
        flags = {"--kubeconfig": kubeconfig, "--kube-context": context}
        return cls(program, int(found[1]), [f"{flag}={value}" for flag, value in flags.items() if value])

    async def render(self, release: Release, values: Sequence[str], kubernetes: str) -> list[Json]:
        """The chart's objects but for its CRDs, as an empty cluster would get them. `values` are flags of Helm's."""
        try:
            text = await self._on(release, "template", str(CHART), f"--kube-version={kubernetes}", *values)
        except _Failed as error:
            raise InvalidInput(f"The chart refuses these values:\n{error.complaint}", advice(error.complaint)) from None
        return read_objects(text)

    async def upgrade(self, release: Release, values: Sequence[str], *flags: str) -> None:
        """Or install."""
        own = ("--install", "--skip-crds", "--reset-values", *self._overruling)
        try:
            await self._on(release, "upgrade", str(CHART), *own, *flags, *values)
        except _Failed as error:
            if _TAKEN.search(error.complaint):
                raise Busy("Another Helm is changing Drover at this moment.", "Try again when it has ended.") from None
            raise

    async def roll_back(self, release: Release, revision: int) -> None:
        await self._on(release, "rollback", str(revision), *self._overruling)

    async def uninstall(self, release: Release) -> None:
        await self._on(release, "uninstall", "--ignore-not-found")

    async def given_values(self, release: Release, revision: int) -> str:
        return await self._run(
            "get", "values", release.name, f"--namespace={release.namespace}", f"--revision={revision}", "--output=json"
        )

    @property
    def _overruling(self) -> tuple[str, ...]:
        """Helm 4 would otherwise stop at a field that somebody has edited, such as with `kubectl scale`."""
        return ("--server-side=true", "--force-conflicts") if self.major >= 4 else ()

    async def _on(self, release: Release, verb: str, *arguments: str) -> str:
        return await self._run(verb, release.name, *arguments, f"--namespace={release.namespace}")

    async def _run(self, *arguments: str) -> str:
        try:
            process = await asyncio.create_subprocess_exec(
                self.program,
                *arguments,
                *self.cluster_flags,
                env=self.environment,
                stdin=DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
            )
        except OSError as error:
            raise Misconfigured(f"Cannot run {self.program}: {error.strerror}.", _GET_HELM) from None
        talk = asyncio.ensure_future(process.communicate())
        try:
            output, errors = await asyncio.shield(talk)
        except asyncio.CancelledError:
            process.terminate()
            await talk  # It records that it was interrupted. Killed, it would leave the release locked.
            raise
        if process.returncode:
            lines = [line for line in errors.decode(errors="replace").splitlines() if line and not _NOISE.match(line)]
            raise _Failed(arguments[0], "\n".join(lines).removeprefix("Error: ") or f"exit code {process.returncode}")
        return output.decode()


class _Failed(DroverError):
    def __init__(self, verb: str, complaint: str) -> None:
        super().__init__(f"`helm {verb}` failed: {complaint}")
        self.complaint = complaint


def read_objects(text: str | bytes) -> list[Json]:
    return list(filter(None, yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))))
