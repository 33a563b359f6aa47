"""`arena submit`: its flags, under their present and their old spellings."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click
import msgspec

from drover.cli.arena import manifests, values
from drover.cli.arena.parsing import Command, Group
from drover.cli.arena.session import kube_client, report, with_client
from drover.cli.arena.sync import MODES
from drover.cli.arena.views import trainer
from drover.cli.flags import DURATION
from drover.errors import DroverError, Forbidden, InvalidInput, NotFound
from drover.kinds.addons import tensorboard
from drover.objects.meta import Json, Named
from drover.objects.resources import PRIORITY_CLASSES, SECRETS
from drover.sdk import AsyncClient, JobInfo
from drover.sdk.building.attachments import ANNOTATION_OF
from drover.sdk.building.checks import InvalidSpec

_COUNT = click.IntRange(0)
_AS_MPI = "Use: arena submit mpijob"
_UNSUPPORTED = {
    **dict.fromkeys(("horovodjob", "horovod", "hj", "deepspeedjob", "dp"), _AS_MPI),
    **dict.fromkeys(("etjob", "et"), "Submit an elastic MPIJob with: drover submit -f FILE"),
    **dict.fromkeys(("volcanojob", "vj"), "Use: drover submit volcano"),
    **dict.fromkeys(("sparkjob", "spark", "rayjob", "rj"), "Its own operator can run it, in Drover's queues."),
}
_NO_REGISTRY = "Drover has no model registry. Register the model from the script, with MLflow's client."
_WITHOUT_EFFECT = {
    "model_name": _NO_REGISTRY,
    "model_source": _NO_REGISTRY,
    "role_sequence": "A job's roles are placed together. For an order, use a Volcano Job's dependsOn.",
    "starting_timeout": "A job waits for its turn. --running-timeout counts that time too.",
}
_FLAG_OF_FIELD = {"retries": "retry", "replicas": "workers", "files": "config-file", "resources": "device"}
_FLAG_OF_ANNOTATION = {
    ANNOTATION_OF["code_ref"]: "GIT_SYNC_BRANCH or GIT_SYNC_REV",
    ANNOTATION_OF["pull_secrets"]: "--image-pull-secret",
    ANNOTATION_OF["shared_memory"]: "--share-memory",
    ANNOTATION_OF["tensorboard"]: "--logdir",
    tensorboard.IMAGE: "--tensorboard-image",
}
_OLD_TF_ROLES = {"worker": "worker", "ps": "ps", "chief": "Chief", "evaluator": "evaluator"}


def _option(*names: str, **options: Any) -> click.Option:
    return click.Option(names, show_default=bool(options.get("default")), **options)


def _many(*names: str, metavar: str, **options: Any) -> click.Option:
    return _option(*names, multiple=True, metavar=metavar, **options)


def _common(clean: str) -> Iterator[click.Parameter]:
    yield click.Argument(["words"], metavar="COMMAND...", nargs=-1, required=True)
    yield _option("--name", required=True)
    yield _option("--image")
    yield _option("--gpus", type=_COUNT, default=0, help="For each worker.")
    yield _many("--device", metavar="RESOURCE=COUNT", help="For each worker.")
    yield _option("--workers", type=_COUNT, default=1)
    yield _option("--retry", type=_COUNT, default=0)
    yield _option("--working-dir", "--workingDir", default="/root", help="The code lands in its folder `code`.")
    yield _option("--shell", default="sh")
    yield _many("-e", "--env", metavar="NAME=VALUE")
    yield _many("-a", "--annotation", metavar="KEY=VALUE", callback=lambda c, p, v: values.pairs("--annotation", v))
    yield _many("-l", "--label", metavar="KEY=VALUE")
    yield _many("--selector", metavar="KEY=VALUE", help="Of nodes.")
    yield _many("--toleration", metavar="KEY=VALUE:EFFECT,OPERATOR", help="Or `all`.")
    yield _many("-d", "--data", metavar="CLAIM:/PATH")
    yield _many("--data-dir", "--dataDir", metavar="/FOLDER[:/PATH]", help="A folder of the node.")
    yield _many("--config-file", metavar="FILE[:/PATH]", help="A text file of this machine.")
    yield _many("--image-pull-secret", metavar="NAME")
    yield _option("--image-pull-policy", type=click.Choice(["Always", "IfNotPresent", "Never"]), default="Always")
    yield _option("--sync-mode", "--syncMode", type=click.Choice(["", *MODES]), metavar="git|rsync|hdfs")
    yield _option("--sync-source", "--syncSource", metavar="ADDRESS")
    yield _option("--sync-image", "--syncImage", help="Fetch with this image's own git, rsync or hdfs.")
    yield _option("--tensorboard", is_flag=True)
    yield _option("--tensorboard-image", "--tensorboardImage", help="By default, the cluster's.")
    yield _option("--logdir", default="/training_logs", help="What TensorBoard shows.")
    yield _option("--share-memory", default="2Gi", help="The size of /dev/shm.")
    yield _option("--rdma", is_flag=True)
    yield _option("--scheduler")
    yield _option("-p", "--priority", help="A PriorityClass.")
    yield _option(
        "--clean-task-policy", "--cleanTaskPolicy", type=click.Choice(["None", "Running", "All"]), default=clean
    )
    yield _option("--running-timeout", type=DURATION, help="It fails if it has not ended by then.")
    yield _option("--ttl-after-finished", type=DURATION, help="It is deleted so long after it has ended.")
    for space in ("Network", "IPC", "PID"):
        yield _option(f"--host{space}", f"host_{space.lower()}", is_flag=True)
    for always_so in ("--gang", "--queue"):
        yield _option(always_so, is_flag=True, help="Every job is a gang, and waits in a queue.")
    yield from (_option(name, hidden=True) for name in ("--model-name", "--model-source"))


def _of_workers() -> Iterator[click.Option]:
    yield _option("--cpu", help="For each worker, such as 2.")
    yield _option("--memory", help="For each worker, such as 8Gi.")


def _of_mpi() -> Iterator[click.Option]:
    yield from _of_workers()
    yield _option("--mounts-on-launcher", is_flag=True, help="The launcher also mounts --data.")
    yield _option("--gputopology", is_flag=True, help="Cards are always chosen by their topology.")


def _of_pytorch() -> Iterator[click.Option]:
    yield from _of_workers()
    yield _option("--nproc-per-node", help="For torchrun: auto, cpu, gpu or a number.")


def _of_tensorflow() -> Iterator[click.Option]:
    yield _option("--ps", type=_COUNT, default=0, help="Parameter servers.")
    yield _option("--ps-gpus", type=_COUNT, default=0)
    yield from (_option(name, is_flag=True) for name in ("--chief", "--evaluator"))
    yield _option("--success-policy", type=click.Choice(["ChiefWorker", "AllWorkers"]), default="ChiefWorker")
    yield _option("--starting-timeout", type=DURATION, hidden=True)
    yield _option("--role-sequence", hidden=True)
    for role, old in _OLD_TF_ROLES.items():
        for amount in ("cpu", "memory"):
            yield _option(f"--{role}-{amount}", f"--{old}{amount.title()}")
            yield _option(f"--{role}-{amount}-limit")
        yield _many(f"--{role}-selector", metavar="KEY=VALUE")
        if role != "evaluator":
            yield _option(f"--{role}-port", f"--{role}Port", type=click.IntRange(0, 65535))
        if role in ("worker", "ps"):
            yield _option(f"--{role}-image", f"--{role}Image")
            yield _option(f"--{role}-affinity-policy", type=click.Choice(["none", "spread", "binpack"]))
            constraints = click.Choice(["preferred", "required"])
            yield _option(f"--{role}-affinity-constraint", type=constraints, default="preferred")


def translate(make: Callable[[manifests.Flags], list[Json]], flags: dict[str, Any]) -> list[Json]:
    for name, instead in _WITHOUT_EFFECT.items():
        if flags.get(name):
            report("warn", f"--{name.replace('_', '-')} is not supported, and has no effect. {instead}")
    try:
        return make(manifests.Flags(**flags))
    except InvalidSpec as error:
        *within, field = map(str, error.path)
        flag = "-".join((*within[1:], field)) if field in ("cpu", "memory") else _FLAG_OF_FIELD.get(field, field)
        hint = "" if field == "image" else error.hint
        raise InvalidInput(f"--{flag.replace('_', '-')} {error.rule}.", hint) from None


def _command(make: Callable[[manifests.Flags], list[Json]], summary: str, *params: click.Parameter) -> Command:
    @with_client
    async def run(client: AsyncClient, **flags: Any) -> None:
        *beside, body = translate(make, flags)
        report("debug", f"The manifest is {msgspec.json.encode(body).decode()}")
        if flags["priority"]:
            await _check_priority(flags["priority"])
        try:
            [job] = await client.submit(*beside, body)
        except InvalidInput as error:
            raise InvalidInput(_in_flags(error.message), error.hint) from None
        await _give_to(job, body["apiVersion"], beside)
        for each in (*beside, body):
            group = each["apiVersion"].rpartition("/")[0]
            click.echo(f"{each['kind'].lower()}{group and '.'}{group}/{each['metadata']['name']} created")
        for warning in job.warnings:
            report("warn", warning)
        report("info", f"The Job {job.name} has been submitted successfully")
        get = f"arena get {job.name} --type {trainer(job)} -n {job.namespace}"
        report("info", f"You can run `{get}` to check the job status")

    return Command(make.__name__, callback=run, params=list(params), help=summary)


async def _check_priority(name: str) -> None:
    """Drover would let the job wait for it."""
    try:
        async with kube_client() as kube:
            known = [each.metadata.name for each in await kube.list(PRIORITY_CLASSES, into=Named)]
    except Forbidden:
        return
    if name not in known:
        raise NotFound(f"--priority {name[:80]!r} is no PriorityClass.", f"There are {', '.join(known)}.")


def _in_flags(message: str) -> str:
    place, _, rest = message.removeprefix("<data>: ").partition(" ")
    return f"{_FLAG_OF_ANNOTATION.get(place.removeprefix('metadata.annotations.'), place)} {rest}"


async def _give_to(job: JobInfo, api_version: str, secrets: Sequence[Json]) -> None:
    """So that they go when it does."""
    owned = {
        "metadata": {
            "ownerReferences": [{"apiVersion": api_version, "kind": job.kind, "name": job.name, "uid": job.uid}]
        }
    }
    for name in (each["metadata"]["name"] for each in secrets):
        try:
            async with kube_client() as kube:
                await kube.patch(SECRETS, name, owned, namespace=job.namespace)
        except DroverError as error:
            report("warn", f"Secret {name} will outlast the job, so delete it yourself. {error.message}")


submit = Group(
    "submit",
    [
        _command(manifests.mpijob, "Submit an MPIJob. --workers leaves out the launcher.", *_common("All"), *_of_mpi()),
        _command(
            manifests.pytorchjob,
            "Submit a PyTorchJob. --workers counts the master.",
            *_common("Running"),
            *_of_pytorch(),
        ),
        _command(
            manifests.tfjob, "Submit a TFJob. --workers leaves out the chief.", *_common("Running"), *_of_tensorflow()
        ),
    ],
    help="Submit a job.",
    aliases={"mpi": "mpijob", "mj": "mpijob", "pytorch": "pytorchjob", "tf": "tfjob"},
    unsupported=_UNSUPPORTED,
)
