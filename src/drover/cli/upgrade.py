from typing import Any

import click

from drover.cli.installing import change_options, run_change


@click.command("upgrade")
@click.option("--reset-values", is_flag=True, help="Forget the values that earlier commands gave.")
@change_options
def command(**flags: Any) -> None:
    """Bring the cluster to this version of Drover, or change its values.

    Values from before are kept, and jobs keep running. An upgrade that fails is rolled back.

    \b
    Examples:
      drover upgrade
      drover upgrade --set scheduler.replicas=2
    """
    run_change(flags, upgrade=True)
