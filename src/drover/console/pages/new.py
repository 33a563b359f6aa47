"""The wizard's page. `?from=KIND/NAME` starts it from an earlier job, and `?dataset=NAME` mounts that."""

from drover.console.access import Access
from drover.console.fields import Field, button, dialog, use_forms
from drover.console.frame import page
from drover.console.visit import Visit
from drover.console.wizard.desk import Desk
from drover.console.wizard.form import Form, Mount
from drover.console.wizard.reading import from_objects, from_text
from drover.console.wizard.sheet import Sheet
from drover.errors import DroverError, InvalidInput
from drover.objects.names import LONGEST_LABEL
from drover.sdk import JobSpec


@page("/new", "New job")
async def new_job(visit: Visit) -> None:
    use_forms()
    earlier = visit.query.get("from")
    sheet = Sheet(visit, await _copy_of(visit.client, earlier) if earlier else Form(namespace=visit.namespace))
    if dataset := visit.query.get("dataset"):
        sheet.form.data.append(Mount("dataset", dataset, "/data", read_only=True))
    await sheet.read_choices()
    desk = Desk(sheet)
    with visit.topbar:
        button("Start from YAML", lambda: _ask_for_yaml(desk))
        button("Start from a job", lambda: _ask_for_job(desk, sheet))


async def _copy_of(client: Access, name: str) -> Form:
    """One job of a sweep is copied as a job of its own."""
    job = await client.get(name)
    changes = JobSpec(name=f"{job.name[: LONGEST_LABEL - 5].rstrip('-.')}-copy") if job.sweep else None
    return from_objects(await client.copy_of(job, changes))


def _ask_for_yaml(desk: Desk) -> None:
    async def fill() -> bool:
        try:
            await desk.start_from(from_text(text.value))
        except DroverError as error:
            text.say(str(error))
            return False
        return True

    with dialog("Start from YAML", "Fill in the form", fill, wide=True):
        hint = "One job of any kind, and any objects beside it. What the form has no field for stays as it is."
        text = Field("Manifest", kind="lines", rows=18, hint=hint)


def _ask_for_job(desk: Desk, sheet: Sheet) -> None:
    async def fill() -> bool:
        try:
            if not name.value.strip():
                raise InvalidInput("Name a job.")
            await desk.start_from(await _copy_of(sheet.client, name.value.strip()))
        except DroverError as error:
            name.say(str(error))
            return False
        return True

    with dialog("Start from a job", "Fill in the form", fill):
        hint = f"Any job in namespace {sheet.form.namespace}. The list has the newest."
        name = Field("Earlier job", options=sheet.choices.jobs, hint=hint)
