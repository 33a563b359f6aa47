"""`drover extender`"""

import contextlib
import ipaddress
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from drover.cli.observing import access_to_metrics, metrics_port_option, observing_options
from drover.cli.serving import serve
from drover.cli.sharing import MEMORY_UNITS, is_verbose, policy_of, sharing_options
from drover.kube.client import Client
from drover.kube.readiness import serve_metrics
from drover.objects.gputypes import read_gpu_types
from drover.objects.installation import USUAL_NAMESPACE
from drover.objects.spellings import NVIDIA_GPU
from drover.scheduler.extender import configuration
from drover.scheduler.extender.configuration import Endpoint

_PREFACE = """\
# Give this file to kube-scheduler with --config, or add its `extenders` to the one that it has.
# With --config it ignores --kubeconfig, so set clientConnection.kubeconfig too.
"""


def _address(_: click.Context, __: click.Parameter, text: str) -> str:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        raise click.BadParameter(f"{text[:80]!r} is not an IP address.") from None


@click.command("extender")
@click.option("--print-config", is_flag=True, help="Print what kube-scheduler's configuration needs, and exit.")
@click.option(
    "--manage",
    metavar="RESOURCE",
    multiple=True,
    help="Add a resource to that configuration, such as a kind of slice that it lacks. May be repeated.",
)
@click.option(
    "--address",
    default=configuration.LOOPBACK,
    show_default=True,
    metavar="IP",
    callback=_address,
    help="Where to listen. Without --tls-folder, whoever can reach it can bind pods.",
)
@click.option("--port", type=click.IntRange(1, 65535), help=f"By default the policy file's, or {configuration.PORT}.")
@click.option(
    "--tls-folder",
    type=click.Path(file_okay=False, readable=False, path_type=Path),
    help="Serve only those who hold the tls.crt and tls.key that are in it.",
)
@click.option("--new-certificate", is_flag=True, help="Write those two files, and exit.")
@click.option(
    "--lease-namespace",
    default=USUAL_NAMESPACE,
    show_default=True,
    metavar="NAME",
    help="Where extenders book cards. It must be the same for all of them.",
)
@sharing_options
@click.option("--kubeconfig", metavar="FILE", help="By default, KUBECONFIG or the pod's service account.")
@click.option("-v", "--verbose", is_flag=True, help="Log every decision.")
@metrics_port_option
@observing_options
@click.pass_context
def command(context: click.Context, /, **flags: Any) -> None:
    """Let Kubernetes' own scheduler place shares of cards.

    Run one beside each kube-scheduler. What --memory-unit, --mps, --health-check and the variables' names set happens
    on the nodes, so give those to the agent too.

    \b
    Examples:
      drover extender --new-certificate --tls-folder=/etc/kubernetes/drover
      drover extender --print-config --tls-folder=/etc/kubernetes/drover
      drover extender --policy-config-file=/etc/kubernetes/scheduler-policy.json
    """
    folder = flags["tls_folder"] and flags["tls_folder"].absolute()
    if flags["new_certificate"]:
        if not folder or flags["print_config"]:
            raise click.UsageError("--new-certificate needs --tls-folder, and goes before --print-config, not with it.")
        from drover.scheduler.extender.tls import write_certificate

        write_certificate(folder)
        click.echo(f"Wrote {configuration.CERTIFICATE_FILE} and {configuration.KEY_FILE} to {folder}.", err=True)
        return

    models = read_gpu_types(flags["gpu_type"])
    policy = policy_of(flags["policy_config_file"]) if flags["policy_config_file"] else None
    port, path = (policy.port, policy.path) if policy else (configuration.PORT, configuration.PATH)
    endpoint = Endpoint(flags["address"], flags["port"] or port, path, folder)
    managed = set(policy.resources) if policy else configuration.usual_names(models)
    managed.update(configuration.checked_names(flags["manage"]) if managed else ())
    if flags["print_config"]:
        managed.update([NVIDIA_GPU] if managed else ())  # Or kube-scheduler would take a shared card for an idle one.
        click.echo(_PREFACE + configuration.as_yaml(configuration.scheduler_configuration(endpoint, managed)), nl=False)
        return

    from drover.scheduler.extender.accounts import Reach
    from drover.scheduler.extender.server import Extender, Settings

    unit_given = context.get_parameter_source("memory_unit") is not ParameterSource.DEFAULT
    reach = Reach(models, flags["core"], MEMORY_UNITS[flags["memory_unit"]] if unit_given else None)
    settings = Settings(endpoint, flags["lease_namespace"], reach, managed)

    async def work(client: Client) -> None:
        port = flags["metrics_port"]
        async with serve_metrics(port, access_to_metrics(client.config)) if port else contextlib.nullcontext():
            await Extender(client, settings).run()

    serve(work, kubeconfig=flags["kubeconfig"], verbose=is_verbose(flags))
