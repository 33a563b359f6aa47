import click
import msgspec

from drover.cli.flags import job_argument
from drover.cli.outlook import glance, place_lines
from drover.cli.output import headline, note, output_option, plain, print_data, print_table, span, state
from drover.cli.session import with_client
from drover.sdk import AsyncClient, EventInfo, JobInfo
from drover.sdk.words import granted, lasted

_CLOCK = "%Y-%m-%d %H:%M:%S"


@click.command()
@job_argument("words", metavar="[KIND] JOB", nargs=-1, required=True)
@click.option("-e", "--events", "with_events", is_flag=True, help="Add the Events of the job and its pods.")
@output_option
@with_client
async def command(client: AsyncClient, words: tuple[str, ...], with_events: bool, output: str | None) -> None:
    """Show what a job is doing and why, its timeline, its replicas with their cards, and what has failed.

    \b
    Examples:
      drover get ddp
      drover get pytorchjob ddp --events
      drover get ddp -o json
    """
    if len(words) > 2:
        raise click.UsageError("Name one job. For several: drover list")
    job = await client.get(words[-1] if len(words) == 1 or words[0] in ("job", "jobs") else "/".join(words))
    if job.counts:
        _print_sweep(job, await client.sweep(job), output)
        return
    events = await client.events(job) if with_events else []
    outlook = await glance(client, job)
    if output:
        more = {"events": events} if with_events else {}
        print_data(msgspec.to_builtins(job) | more | ({"outlook": outlook} if outlook else {}), output)
        return
    click.echo(f"{job.kind} {click.style(job.name, bold=True)} in namespace {job.namespace}")
    click.echo(headline(job))
    for line in place_lines(outlook) if outlook else ():
        click.echo(line)
    click.echo(_history(job))
    for trouble in job.not_notified:
        click.echo(click.style(plain(trouble), fg="yellow"))
    if job.tensorboard:
        where = "" if job.namespace == client.default_namespace else f" -n {job.namespace}"
        click.echo(f"TensorBoard: drover tensorboard{where} {job.name}")
    _print_replicas(job)
    _print_timeline(job)
    _print_failures(job)
    if with_events:
        _print_events(events)


def _print_sweep(sweep: JobInfo, jobs: list[JobInfo], output: str | None) -> None:
    if output:
        print_data(msgspec.to_builtins(sweep) | {"jobs": jobs}, output)
        return
    click.echo(f"Sweep {click.style(sweep.name, bold=True)} of {sweep.kind}s in namespace {sweep.namespace}")
    click.echo(f"{headline(sweep)}\n")
    rows = (
        (
            *(job.name, state(job.state), span(job.started_at, job.ended_at), job.exit_code, plain(job.reason or "")),
            plain(" ".join(f"{name}={value}" for name, value in job.sweep.parameters.items())) if job.sweep else "",
        )
        for job in jobs
    )
    print_table(("JOB", "STATE", "TIME", "EXIT", "REASON", "PARAMETERS"), rows)


def _history(job: JobInfo) -> str:
    terms = {"by": job.submitter, "to queue": job.queue, "with priority": job.priority_class}
    said = "".join(f" {words} {plain(value)}" for words, value in terms.items() if value)
    parts = [f"Submitted {span(job.created_at)} ago{said}"]
    if job.started_at and job.ended_at:
        parts.append(f"ended after {span(job.started_at, job.ended_at)}")
    if job.attempt > 1:
        parts.append(f"attempt {job.attempt}")
    if job.retries:
        parts.append(f"retries spent: {job.retries}")
    return "; ".join(parts) + "."


def _print_replicas(job: JobInfo) -> None:
    rows = [
        (r.name, state(r.state), r.node, ",".join(map(granted, r.cards)), r.restarts, r.exit_code, r.pod)
        for r in job.replicas
    ]
    if rows:
        click.echo()
        print_table(("REPLICA", "STATE", "NODE", "CARDS", "RESTARTS", "EXIT", "POD"), rows)


def _print_timeline(job: JobInfo) -> None:
    rows = [
        (moment.at.astimezone().strftime(_CLOCK), length, f"{state(moment.what)} {plain(moment.detail)}")
        for moment, length in zip(job.timeline, lasted(job.timeline, job.state.ended), strict=True)
    ]
    click.echo()
    print_table(("TIME", "FOR", "WHAT"), rows)


def _print_events(events: list[EventInfo]) -> None:
    if not events:
        note("There are no Events. Kubernetes keeps them for about an hour.")
        return
    rows = (
        (span(each.at), plain(each.severity), plain(each.about), plain(each.reason), plain(each.message))
        for each in events
    )
    click.echo()
    print_table(("AGO", "TYPE", "ABOUT", "REASON", "MESSAGE"), rows)


def _print_failures(job: JobInfo) -> None:
    latest = job.first_failure
    if latest is None:
        return
    click.echo()
    print_table(
        ("ATTEMPT", "AGO", "CAUSE", "FAILED FIRST"),
        ((each.attempt, span(each.at), each.cause, plain(each.message)) for each in (*job.earlier_failures, latest)),
    )
    if latest.last_lines:
        click.echo(f"\nLast lines of {latest.replica}:")
        click.echo("\n".join(f"  {plain(line)}" for line in latest.last_lines))
