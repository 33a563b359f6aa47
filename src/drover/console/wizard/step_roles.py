"""The third step: the framework, and what each of its roles runs on."""

from typing import Any

from nicegui import ui

from drover.console.fields import Field, box
from drover.console.wizard.form import CardKind, Cards, Role
from drover.console.wizard.frameworks import BY_KEY
from drover.console.wizard.sheet import Redraw, Sheet, section

_RESTARTS = {"Never": "Never", "OnFailure": "On failure"}
_CARDS = {"none": "None", "gpu": "Whole GPUs", "share": "Shared GPUs", "npu": "NPUs"}
_ABOUT = {
    ("mxnet", "server"): "Holds the parameters.",
    ("mxnet", "scheduler"): "Introduces the workers and servers to each other.",
    ("mxnet", "evaluator"): "Runs beside the others, and joins no key-value store. It has its own start command.",
    ("mpi", "launcher"): "Runs the command, which starts with mpirun.",
}


def draw(sheet: Sheet) -> None:
    form = sheet.form

    def choose(key: str) -> None:
        form.follow(BY_KEY[key], distributed=form.distributed)
        redraw_method()
        redraw_roles()
        sheet.on_change()

    def spread(word: str) -> None:
        form.follow(form.framework, distributed=word == "many")
        redraw_roles()
        sheet.on_change()

    def draw_method(_: Redraw) -> None:
        methods = ({"one": "Single machine"} if form.framework.lone else {}) | {"many": "Distributed"}
        Field("Training method", "many" if form.distributed else "one", kind="radio", options=methods).on_edit(spread)

    with section("Kind of job"):
        titles = {key: each.title for key, each in BY_KEY.items()}
        hint = "It is the manifest's own." if form.origin else ""
        chosen = Field("Framework", form.framework.key, kind="select", options=titles, span=3, hint=hint)
        chosen.props["locked"] = form.origin is not None
        if form.origin is None:
            chosen.on_edit(choose)
        redraw_method = sheet.part(draw_method, "half")
        redraw_choice = sheet.part(lambda _: _draw_choice(sheet, lambda: redraw_panels()), "toolbar roles")
        sheet.note("roles")
    redraw_panels = sheet.part(lambda _: _draw_panels(sheet), "stack")

    def redraw_roles() -> None:
        redraw_choice()
        redraw_panels()


def _draw_choice(sheet: Sheet, redraw_panels: Redraw) -> None:
    form = sheet.form
    for name, role in form.roles.items() if form.distributed else ():
        sheet.field(form.framework.title_of(name), role, "used", at="-", kind="check", then=redraw_panels)


def _draw_panels(sheet: Sheet) -> None:
    form = sheet.form
    for index, (name, role) in enumerate(form.used_roles().items()):
        about = _ABOUT.get((form.framework.kind, name), "")
        with section(form.framework.title_of(name), "The first worker." if name == form.framework.leader else about):
            _draw_role(sheet, name, role, is_first=not index)


def _draw_role(sheet: Sheet, name: str, role: Role, *, is_first: bool) -> None:
    form, at = sheet.form, f"roles.{name}"

    def field(label: str, attribute: str, **look: Any) -> None:
        sheet.field(label, role, attribute, at=f"{at}.{attribute}", **look)

    example = "Type one, or pick from the list" if is_first else "The worker's"
    field("Image", "image", span=4, required=is_first, options=sheet.choices.images, example=example)
    field("Version", "version", span=2, example="latest" if is_first else "")
    if form.distributed:
        field("Replicas", "replicas", span=2)
    field("CPU", "cpu", span=2 if form.distributed else 3, example="Cores, such as 4")
    field("Memory", "memory", span=2 if form.distributed else 3, example="Such as 16Gi")

    kinds = _CARDS | ({"slice": "Slices"} if sheet.choices.slices() or role.cards.kind is CardKind.SLICE else {})

    def change_kind() -> None:
        role.cards.model = role.cards.model if role.cards.model in _models(sheet, role.cards) else ""
        redraw()

    sheet.field("Cards", role.cards, "kind", at="-", kind="radio", options=kinds, read=CardKind, then=change_kind)
    redraw = sheet.part(lambda _: _draw_cards(sheet, role.cards, f"{at}.cards"))

    with box("more", "details") as more:
        own = role.env or role.command or role.args or role.post_start or role.pre_stop or role.restart != "Never"
        more.props["open"] = bool(own) or name == "evaluator"
        with ui.element("summary"):
            ui.label("Environment and lifecycle").style("display: inline")
        with box("fields"):
            sheet.pairs(role.env, f"{at}.env", "variable")
            example = "The job's command" if form.framework.takes_job_command(name) else "The image's own"
            field("Start command", "command", kind="lines", rows=1, span=3, example=example)
            field("Arguments", "args", kind="lines", rows=1, span=3)
            field("Post-start", "post_start", kind="lines", rows=1, span=3, hint="Runs in sh once it has started.")
            field("Pre-stop", "pre_stop", kind="lines", rows=1, span=3, hint="Runs in sh before it is stopped.")
            field("Restart policy", "restart", kind="select", options=_RESTARTS, span=3)


def _draw_cards(sheet: Sheet, cards: Cards, at: str) -> None:
    if cards.kind is CardKind.NONE:
        return
    if cards.kind is CardKind.SLICE:
        sheet.field("Slice", cards, "resource", at=f"{at}.resource", span=4, options=sheet.choices.slices())
    else:
        models = {"": "Any"} | {name: name for name in _models(sheet, cards)}
        sheet.field("Model", cards, "model", at=f"{at}.model", span=4, kind="select", options=models)
    sheet.field("Cards for each replica", cards, "count", at=f"{at}.count", span=2)
    if cards.kind is CardKind.SHARE:
        sheet.field("Card memory", cards, "memory", at=f"{at}.memory", span=3, required=True, example="8Gi or 50%")
        sheet.field("Card compute, in percent", cards, "compute", at=f"{at}.compute", span=3, example="No limit")


def _models(sheet: Sheet, cards: Cards) -> list[str]:
    return sheet.choices.models(gpus=cards.kind is not CardKind.NPU)
