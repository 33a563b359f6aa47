"""What the wizard holds. Each field is as it was typed, so that a wrong one can stay on the screen beside its error."""

import copy
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from drover.console.wizard.frameworks import FRAMEWORKS, Framework
from drover.objects.meta import Json
from drover.sdk.building.layouts import WORKER

USUAL_RETRIES = 3  # For a job whose roles restart on failure, unless it says how often.


class CodeKind(StrEnum):
    NONE = "none"
    UPLOAD = "upload"
    GIT = "git"
    STORE = "store"  # A bucket, or any other address that is not git's.


class CardKind(StrEnum):
    NONE = "none"
    GPU = "gpu"
    SHARE = "share"
    NPU = "npu"
    SLICE = "slice"  # A fixed part of a card, which has a resource name of its own: MIG, or a virtual NPU.


@dataclass
class Pair:
    name: str = ""
    value: str = ""


@dataclass
class Mount:
    kind: str = "dataset"  # As in `drover.dev/data`.
    source: str = ""
    path: str = ""
    read_only: bool = False

    def __str__(self) -> str:
        source = [] if self.kind == "temp" else [self.source.strip()]
        return ":".join([self.kind, *source, self.path.strip(), *["ro"] * self.read_only])


@dataclass
class Code:
    kind: CodeKind = CodeKind.NONE
    address: str = ""
    ref: str = ""
    secret: str = ""
    upload: Path | None = None  # Where the console keeps what the browser sent. No user's text ever names it.
    earlier_upload: str = ""  # Of the job that this is a copy of.


@dataclass
class Cards:
    kind: CardKind = CardKind.NONE
    count: str = "1"
    model: str = ""  # Several are set apart by commas.
    memory: str = ""
    compute: str = ""
    resource: str = ""  # Of a slice.


@dataclass
class Role:
    used: bool = True
    replicas: str = "1"
    restart: str = "Never"
    image: str = ""  # With none, the worker's.
    version: str = ""
    cpu: str = ""
    memory: str = ""
    cards: Cards = field(default_factory=Cards)
    env: list[Pair] = field(default_factory=list)
    command: str = ""  # With none, the job's.
    args: str = ""
    post_start: str = ""
    pre_stop: str = ""


@dataclass(frozen=True)
class Origin:
    """The manifest that a form was filled in from. Whatever the form does not change stays as it is there."""

    job: Json
    beside: tuple[Json, ...] = ()


@dataclass(kw_only=True)
class Form:
    name: str = ""
    namespace: str = ""
    queue: str = ""  # With none, the namespace's.
    priority: str = ""
    overcommit: bool | None = None  # With neither, the queue decides.
    delay_tolerance: str = ""
    time_limit: str = ""

    code: Code = field(default_factory=Code)
    command: str = ""
    data: list[Mount] = field(default_factory=list)

    framework: Framework = FRAMEWORKS[0]
    distributed: bool = False
    roles: dict[str, Role] = field(default_factory=lambda: {WORKER: Role()})
    retries: str = ""

    pull_secrets: list[str] = field(default_factory=list)
    tensorboard: bool = False
    tensorboard_path: str = ""
    tensorboard_service: str = "ClusterIP"
    labels: list[Pair] = field(default_factory=list)
    annotations: list[Pair] = field(default_factory=list)

    origin: Origin | None = None

    def follow(self, framework: Framework, *, distributed: bool) -> None:
        """Gives it the roles of that framework. What was typed for a role stays, for when it is shown again."""
        if framework != self.framework:
            self.roles = {name: role for name, role in self.roles.items() if name in framework.roles}
        was_whole = self.distributed and framework == self.framework
        self.framework, self.distributed = framework, distributed or not framework.lone
        self.roles.setdefault(WORKER, Role(used=False))
        for name in framework.roles if self.distributed else ():
            is_worker_too = name == framework.leader
            like = replace(copy.deepcopy(self.roles[WORKER]), replicas="1") if is_worker_too else Role()
            role = self.roles.setdefault(name, replace(like, used=False))
            role.used |= not was_whole and name in framework.usual

    def used_roles(self) -> dict[str, Role]:
        """By the names that the form has for them, the worker first."""
        used = {name: role for name, role in self.roles.items() if (role.used if self.distributed else name == WORKER)}
        return dict(sorted(used.items(), key=lambda each: each[0] != WORKER))

    def name_in_manifest(self, role: str) -> str:
        return role if self.distributed else self.framework.lone
