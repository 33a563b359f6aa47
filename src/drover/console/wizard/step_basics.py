"""The first step: what the job is called, and on which terms it runs."""

from drover.console.wizard.checks import problems
from drover.console.wizard.sheet import Redraw, Sheet, section

_OVERCOMMIT = {"": "As the queue decides", "True": "Allowed", "False": "Not allowed"}
_DELAYS = {"": "None", "5m": "5 minutes", "20m": "20 minutes", "1h": "1 hour", "6h": "6 hours"}


def draw(sheet: Sheet) -> None:
    form = sheet.form

    async def move() -> None:
        if "namespace" not in problems(form):
            await sheet.read_choices()
            redraw_terms()
            sheet.on_change()

    with section("Job"):
        hint = "Up to 65 lower-case letters, digits, dashes and dots."
        sheet.field("Name", form, "name", span=3, required=True, hint=hint)
        known = sheet.choices.namespaces
        kind = "select" if known else "text"
        sheet.field("Namespace", form, "namespace", span=3, read=str.strip, then=move, kind=kind, options=known)
    with section("Scheduling"):
        redraw_terms = sheet.part(lambda _: _draw_terms(sheet))


def _draw_terms(sheet: Sheet) -> None:
    form, choices = sheet.form, sheet.choices

    def draw_priority(_: Redraw) -> None:
        classes = {"": "None"} | {name: name for name in choices.priorities_in(form.queue)}
        sheet.field("Priority", form, "priority", kind="select", options=classes, hint="A higher one goes first.")

    queues = {
        "" if each.name == choices.usual_queue and form.queue != each.name else each.name: each.name
        + ("" if each.state == "Open" else f" ({each.state.lower()})")
        for each in choices.queues
    }
    hint = "Those that you are linked to." if queues else "You are linked to none. Ask an administrator."
    sheet.field("Queue", form, "queue", kind="select", options=queues, span=3, hint=hint, then=lambda: redraw())
    redraw = sheet.part(draw_priority, "half")
    sheet.field(
        "Overcommit",
        form,
        "overcommit",
        value="" if form.overcommit is None else str(form.overcommit),
        read=lambda word: word == "True" if word else None,
        kind="select",
        options=_OVERCOMMIT,
        span=3,
        hint="It may run beyond quota on idle cards, and may be preempted.",
    )
    hint = "How long it waits for fragments, to leave empty nodes whole."
    sheet.field("Delay tolerance", form, "delay_tolerance", kind="select", options=_DELAYS, span=3, hint=hint)
    hint = "It is stopped after so long. With a limit it can fill gaps."
    sheet.field("Time limit", form, "time_limit", span=3, example="Such as 12h", hint=hint)
