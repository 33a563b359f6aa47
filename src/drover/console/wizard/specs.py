"""A form in the SDK's terms. The form has passed its checks."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from drover.console.wizard import lines
from drover.console.wizard.form import USUAL_RETRIES, CardKind, Cards, CodeKind, Form, Pair, Role
from drover.kinds.addons import tensorboard
from drover.model.queues import DEFAULT
from drover.objects.terms import QUEUE_ANNOTATION
from drover.sdk import JobSpec, RoleSpec
from drover.sdk.building.layouts import WORKER


def full_spec(form: Form) -> JobSpec:
    """Each role says everything for itself, so that two forms can be compared field by field."""
    roles = {form.name_in_manifest(name): _role(form, name, role) for name, role in form.used_roles().items()}
    code, annotations = form.code, _mapping(form.annotations)
    if form.tensorboard and form.tensorboard_service != "ClusterIP":
        annotations[tensorboard.SERVICE] = form.tensorboard_service
    if form.queue == DEFAULT:  # In a spec, that name counts as none.
        annotations[QUEUE_ANNOTATION] = DEFAULT
    fetched = code.kind in (CodeKind.GIT, CodeKind.STORE)
    return JobSpec(
        kind=form.framework.kind,
        framework=form.framework.flavour,
        name=form.name.strip() or None,
        queue=form.queue or None,
        priority=form.priority or None,
        overcommit=form.overcommit,
        delay_tolerance=form.delay_tolerance.strip() or None,
        time_limit=form.time_limit.strip() or None,
        code=code.address.strip() if fetched else _upload(form),
        code_ref=(code.kind is CodeKind.GIT and code.ref.strip()) or None,
        code_secret=(fetched and code.secret.strip()) or None,
        data=[str(each) for each in form.data],
        roles=roles,
        retries=int(form.retries) if form.retries.strip() else None,
        pull_secrets=form.pull_secrets,
        tensorboard=form.tensorboard_path.strip() if form.tensorboard else None,
        labels=_mapping(form.labels),
        annotations=annotations,
    )


def new_spec(form: Form) -> JobSpec:
    """As someone would write it by hand: what the roles have in common is said once, and defaults not at all."""
    spec = full_spec(form)
    common: dict[str, Any] = {"image": next(iter(spec.roles.values())).image}
    if form.command.strip() and all(role.command or form.framework.kind == "mpi" for role in spec.roles.values()):
        common["command"] = lines.command(form.command)
    retries = USUAL_RETRIES if spec.retries is None and restarts(spec.roles) else spec.retries
    implied = common | {"replicas": 1, "restart": "OnFailure" if retries and spec.kind != "volcano" else "Never"}
    roles = {}
    for name, role in spec.roles.items():
        said = {key: value for key, value in role.said().items() if implied.get(key) != value}
        if name == WORKER and form.distributed:
            said["replicas"] = role.replicas  # Beside a leader, it would have none.
        if said or name not in form.framework.usual:
            roles[name] = RoleSpec(**said)
    made_anyway = [name for name in form.framework.usual if name != WORKER or form.framework.lone in (WORKER, "")]
    roles |= {name: RoleSpec(replicas=0) for name in made_anyway if name not in spec.roles}
    return spec.replace(**common, roles=roles, retries=retries)


def restarts(roles: Mapping[str, RoleSpec]) -> bool:
    return any(role.restart not in (None, "Never") for role in roles.values())


def _upload(form: Form) -> str | None:
    """As the user's own machine would name it."""
    if form.code.kind is not CodeKind.UPLOAD:
        return None
    return f"./{form.code.upload.name}" if form.code.upload else form.code.earlier_upload or "./code"


def _role(form: Form, name: str, role: Role) -> RoleSpec:
    first = next(iter(form.used_roles().values()))
    image = role if role.image.strip() else first
    line = role.command.strip() or (form.command.strip() if form.framework.takes_job_command(name) else "")
    command, args = lines.command(line), lines.words(role.args)
    if isinstance(command, str) and args:  # After `sh -c`, they would be the shell's own.
        command, args = f"{command} {shlex.join(args)}", []
    return RoleSpec(
        replicas=int(role.replicas) if form.distributed else 1,
        restart=role.restart,
        image=lines.join_image(image.image, role.version.strip() or image.version) or None,
        cpu=role.cpu.strip() or None,
        memory=role.memory.strip() or None,
        env=_mapping(role.env),
        command=command or None,
        args=args,
        post_start=role.post_start.strip() or None,
        pre_stop=role.pre_stop.strip() or None,
        **card_fields(role.cards),
    )


def card_fields(cards: Cards) -> dict[str, Any]:
    if cards.kind is CardKind.NONE:
        return {}
    count, models = int(cards.count), [name.strip() for name in cards.model.split(",") if name.strip()]
    if cards.kind is CardKind.SLICE:
        return {"container": {"resources": {"limits": {cards.resource.strip(): count}}}}
    if cards.kind is CardKind.SHARE:
        compute = int(cards.compute) if cards.compute.strip() else None
        return {"gpus": count, "models": models, "gpu_memory": cards.memory.strip(), "gpu_compute": compute}
    return {"gpus" if cards.kind is CardKind.GPU else "npus": count, "models": models}


def _mapping(pairs: Sequence[Pair]) -> dict[str, str]:
    return {each.name.strip(): each.value for each in pairs if each.name.strip()}
