import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script with which a shell completes commands, flags, and the names of live jobs, queues and nodes.

    \b
    Examples:
      drover completion bash >> ~/.bashrc
      drover completion fish > ~/.config/fish/completions/drover.fish
    """
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(ctx.find_root().command, {}, "drover", "_DROVER_COMPLETE").source())
