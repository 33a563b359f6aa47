"""What `drover install`, `upgrade` and `uninstall` share."""

import asyncio
import os
import re
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any

import click
import msgspec

from drover.cli.completing import CLUSTER
from drover.cli.flags import DURATION, cluster_options, together
from drover.cli.output import note, output_option, plain, print_data
from drover.errors import InvalidInput
from drover.install import change, checks, images, plan, standing, takeover
from drover.install.helm import Helm, Release
from drover.install.neighbours import Neighbour, Role
from drover.install.pull_secrets import Login
from drover.kube.client import Client
from drover.kube.config import load_config
from drover.objects.names import DNS_LABEL_HINT, is_dns_label
from drover.sdk.manifest import decode_text
from drover.version import VERSION

_PASSWORD = "DROVER_REGISTRY_PASSWORD"
_LARGEST_FILE = 2**20  # Helm keeps the values in a Secret, which holds no more.

dry_run_option = click.option("--dry-run", is_flag=True, help="Make every check, say what would happen, and stop.")


class _Outcome(msgspec.Struct, rename="camel"):
    namespace: str
    version: str
    kubernetes: str
    images: list[str]
    definitions: list[str]
    objects: list[str]
    pull_secrets: list[str]
    found: list[Neighbour]
    move_over: standing.Standing
    dry_run: bool
    warnings: list[str]


change_options = together(
    click.option("--image", metavar="NAME[:TAG]", help=f"Drover's image. The tag is {VERSION} by default."),
    click.option("-f", "--values", "files", multiple=True, type=click.File("rb"), help="A file of chart values."),
    click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Set a value of the chart."),
    click.option(
        "--registry-user",
        metavar="NAME",
        help=f"Make a pull secret for the image. The password is read from ${_PASSWORD} or standard input.",
    ),
    click.option(
        "--share-pull-secret",
        "shared_with",
        multiple=True,
        metavar="NAMESPACE",
        help="Copy it there, for the containers that Drover adds to jobs. That namespace's users can read it.",
    ),
    click.option(
        "--take-over",
        multiple=True,
        type=click.Choice([*(part.value for part in takeover.Part), "all"]),
        help="From Volcano, Kubeflow or a device plugin. Otherwise Drover leaves them all that they have.",
    ),
    click.option("--list-images", is_flag=True, help="Only print the images that these flags need. Asks no cluster."),
    dry_run_option,
    click.option("--timeout", type=DURATION, default="10m", show_default=True, help="With 0, do not wait."),
    click.option("--keep", is_flag=True, help="Do not undo a failure, so that you can look at it."),
    output_option,
    cluster_options,
)


def run_change(flags: dict[str, Any], *, upgrade: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="drover-") as scratch:
        request = plan.Request(
            upgrade=upgrade,
            namespace=chosen_namespace(),
            values=_values(flags, Path(scratch)),
            image=flags["image"],
            login=None if flags["registry_user"] is None or flags["list_images"] else _login(flags["registry_user"]),
            shared_with=flags["shared_with"],
            reset_values=flags.get("reset_values", False),
            take_over=[part for part in takeover.Part if {part.value, "all"} & set(flags["take_over"])],
        )
        if flags["list_images"]:
            asyncio.run(_list_images(request, flags["output"]))
        else:
            with_helm(lambda client, helm: _change(client, helm, request, Path(scratch), flags))


def with_helm(action: Callable[[Client, Helm], Awaitable[None]]) -> None:
    cluster = click.get_current_context().meta.get(CLUSTER, {})
    kubeconfig, context = cluster.get("kubeconfig"), cluster.get("context")

    async def run() -> None:
        async with Client(load_config(kubeconfig, context)) as client:
            await action(client, await Helm.find(kubeconfig, context))

    asyncio.run(run())


def chosen_namespace() -> str | None:
    """The kubeconfig's is for jobs, so it does not count."""
    namespace: str | None = click.get_current_context().meta.get(CLUSTER, {}).get("namespace")
    if namespace is not None and not is_dns_label(namespace):
        raise InvalidInput(f"{namespace[:80]!r} cannot be the name of a namespace.", DNS_LABEL_HINT)
    return namespace


def report(progress: str) -> None:
    note(f"{click.style('*', fg='cyan')} {plain(progress)}")


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"{click.style('warning:', fg='yellow')} {warning}")


async def _list_images(request: plan.Request, form: str | None) -> None:
    flags = request.flags
    needed = images.needed(await (await Helm.find()).render(Release(), flags, checks.NEWEST_KUBERNETES))
    if form:
        print_data(needed, form)
    else:
        click.echo("\n".join(needed))


async def _change(client: Client, helm: Helm, request: plan.Request, scratch: Path, flags: dict[str, Any]) -> None:
    planned = await plan.make(client, helm, request, scratch)
    outcome = _Outcome(
        namespace=planned.history.release.namespace,
        version=VERSION,
        kubernetes=planned.kubernetes,
        images=images.needed(planned.objects),
        definitions=[each["metadata"]["name"] for each in (*planned.definitions, *planned.replaced)],
        objects=[f"{each['kind']}/{each['metadata']['name']}" for each in planned.objects],
        pull_secrets=[each["metadata"]["namespace"] for each in planned.secrets],
        found=planned.found,
        move_over=standing.of_chart(planned.objects),
        dry_run=flags["dry_run"],
        warnings=list(planned.warnings),
    )
    _tell_of_neighbours(outcome)
    warn(planned.warnings)
    if not outcome.dry_run:
        later = await change.carry_out(client, helm, planned, report, timeout=flags["timeout"], keep=flags["keep"])
        warn(later)
        outcome.warnings += later
    if flags["output"]:
        print_data(outcome, flags["output"])
    else:
        click.echo(_describe(outcome, client.config.cluster.server, waited=bool(flags["timeout"])))


def _tell_of_neighbours(outcome: _Outcome) -> None:
    for each in outcome.found:
        fate = "It is replaced." if each.name in outcome.definitions else "It is left as it is."
        report(f"Found {each}. {fate}" if each.role is Role.DEFINITION else f"Found {each}.")
    for line in outcome.move_over.in_words():
        report(line)


def _describe(outcome: _Outcome, server: str, *, waited: bool) -> str:
    if not outcome.dry_run:
        state = "is ready" if waited else "is starting"
        is_confined = outcome.move_over.namespaces or outcome.move_over.nodes
        then = "See what has moved with: drover move status" if is_confined else "See the cards with: drover top node"
        return f"Drover {VERSION} {state} in namespace {outcome.namespace}. {then}"
    workloads = [name for name in outcome.objects if name.startswith(("Deployment/", "DaemonSet/"))]
    facts = {
        "Cluster": f"{server}, Kubernetes {outcome.kubernetes}",
        "Namespace": outcome.namespace,
        "Images": ", ".join(outcome.images),
        "Workloads": ", ".join(workloads),
        "Besides": f"{len(outcome.definitions)} CRDs and {len(outcome.objects) - len(workloads)} other objects",
        "Pull secret": ", ".join(outcome.pull_secrets),
    }
    lines = [f"{name + ':':13}{value}" for name, value in facts.items() if value]
    return "\n".join([*lines, f"Every check passed for Drover {VERSION}. Nothing was changed."])


def _values(flags: dict[str, Any], scratch: Path) -> list[str]:
    """Files are copied, since Helm reads them twice and one may be a pipe."""
    values = []
    for number, file in enumerate(flags["files"], start=1):
        name = getattr(file, "name", "standard input")
        if len(content := file.read(_LARGEST_FILE + 1)) > _LARGEST_FILE:
            raise InvalidInput(f"{name} is larger than 1 MiB, the most that Helm can store.")
        copy = scratch / f"{number}-{re.sub('[^A-Za-z0-9._-]', '_', Path(name).name)[-100:]}"  # Helm splits at commas.
        copy.write_bytes(decode_text(content, name).encode())
        values.append(f"--values={copy}")
    if lone := [each for each in flags["settings"] if "=" not in each]:
        raise InvalidInput(f"--set {lone[0][:100]!r} has no value.", "Write --set KEY=VALUE.")
    return [*values, *(f"--set={each}" for each in flags["settings"])]


def _login(user: str) -> Login:
    password = os.environ.get(_PASSWORD) or (
        click.prompt(f"Password of {user}", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.read()
    )
    if not user or not password.strip():
        raise InvalidInput("--registry-user needs a name and a password.", f"Set {_PASSWORD}, or pipe the password in.")
    return Login(user, password.rstrip("\r\n"))
