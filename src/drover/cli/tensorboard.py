import click

from drover.cli.flags import job_argument
from drover.cli.output import complain, note
from drover.cli.port_forward import address_option
from drover.cli.session import with_client
from drover.sdk import AsyncClient


@click.command()
@job_argument()
@click.option("-p", "--port", type=click.IntRange(0, 65535), help="By default 6006, or any free one if that is taken.")
@address_option
@click.option("--open", "browse", is_flag=True, help="Open it in a browser.")
@with_client
async def command(client: AsyncClient, name: str, port: int | None, address: str, browse: bool) -> None:
    """Serve a job's TensorBoard on this machine, and print its address. It works after the job has ended too.

    \b
    Examples:
      drover tensorboard ddp
      drover tensorboard ddp --port 7007 --open
    """
    job = await client.get(name)
    if job.tensorboard:
        note(f"Looking for the TensorBoard of {job.name}. Ctrl-C ends this, and leaves the job as it is.")
    async with client.tensorboard(job, local_port=port, host=address, on_error=complain) as forward:
        click.echo(forward.url)
        if browse:
            click.launch(forward.url)
        await client.wait_deleted(job)
    note(f"Job {job.name} was deleted, and its TensorBoard with it.")
