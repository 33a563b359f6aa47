from typing import Any

import click

from drover.cli.installing import change_options, run_change


@click.command("install")
@change_options
def command(**flags: Any) -> None:
    """Install Drover in a cluster, and wait until it is ready.

    It checks first, and undoes an install that fails. It needs Helm and an administrator's kubeconfig. The namespace
    is drover-system, unless -n names another.

    \b
    Examples:
      drover install --image registry.example.com/ml/drover --dry-run
      drover install --image registry.example.com/ml/drover --registry-user robot -f values.yaml
    """
    run_change(flags, upgrade=False)
