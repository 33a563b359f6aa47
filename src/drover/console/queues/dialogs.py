"""What administrators do to queues."""

from collections.abc import Sequence
from typing import Any

from nicegui import ui

from drover.console.fields import Field, box, dialog
from drover.console.queues import settings
from drover.console.queues.views import SUBJECTS
from drover.console.visit import Visit
from drover.errors import DroverError, InvalidInput
from drover.model.queues import ROOT
from drover.sdk import QueueInfo
from drover.sdk.links import EVERYONE

_HINTS = {
    "deserved": "Its quota, such as gpu=8 or a100=4, cpu=64.",
    "capability": "Its ceiling.",
    "guarantee": "Kept for it even while it is idle.",
    "user_limit": "The most that one user may hold.",
}
_SWITCHES = {
    "closed": "Closed: it starts nothing",
    "strict": "Strict: no job passes another",
    "reclaimable": "What it borrows can be taken back",
    "preemptable": "Work that does not say may be preempted",
}


def edit(visit: Visit, queue: QueueInfo | None, others: Sequence[QueueInfo]) -> None:
    """With no queue, it makes one. Only what was changed is written, so two administrators do not undo each other."""
    before, fields = settings.texts_of(queue) if queue else settings.OF_A_NEW_QUEUE, dict[str, Field]()

    def add(name: str, label: str = "", **look: Any) -> None:
        fields[name] = Field(label or name.replace("_", " ").capitalize(), before[name], **look)

    async def save() -> bool:
        if (changes := _changes(fields, before)) is None:
            return False
        try:
            write = visit.client.set_queue if queue else visit.client.create_queue
            made = await write(name.value.strip(), **changes)
        except DroverError as error:
            refusal.say(str(error))
            return False
        ui.notify(f"Queue {made.name} is saved.", caption=" ".join(made.warnings), icon="check")
        return True

    with dialog(f"Edit queue {queue.name}" if queue else "New queue", "Save", save, wide=True):
        name = Field("Name", queue.name if queue else "", span=3, locked=queue is not None)
        parents = [ROOT, *(each.name for each in others if each.name != name.value)]
        add("parent", kind="select", options=parents, span=3)
        for each in settings.QUOTAS:
            add(each, span=3, hint=_HINTS[each])
        for each in settings.NUMBERS:
            add(each, span=3)
        for each, label in _SWITCHES.items():
            add(each, label, kind="check", span=3)
        with box("more", "details"):
            with ui.element("summary"):
                ui.label("Times, priorities and node groups").style("display: inline")
            with box("fields"):
                for each in (*settings.SPANS, *settings.LISTS):
                    add(each, span=3)
        refusal = Field("", kind="note")


def link(visit: Visit, queue: QueueInfo) -> None:
    async def save() -> bool:
        try:
            people = {"groups": [EVERYONE]} if kind.value == "everyone" else {kind.value: [name.value.strip()]}
            await visit.client.link(queue.name, **people)
        except DroverError as error:
            name.say(str(error))
            return False
        return True

    with dialog(f"Link someone to {queue.name}", "Link", save):
        kind = Field("Who", "users", kind="select", options=SUBJECTS | {"everyone": "Everyone who can sign in"})
        name = Field("Name", hint="As drover whoami gives it. A service account is NAMESPACE/NAME.")


def _changes(fields: dict[str, Field], before: settings.Texts) -> dict[str, Any] | None:
    """None if any is wrong, which its field then says."""
    changes, is_sound = {}, True
    for name, field in fields.items():
        field.say("")
        try:
            if field.value != before[name]:
                changes[name] = settings.read_setting(name, field.value, before[name])
        except InvalidInput as error:
            field.say(str(error))
            is_sound = False
    return changes if is_sound else None
