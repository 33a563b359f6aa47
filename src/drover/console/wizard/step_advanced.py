"""The last step: registry credentials, TensorBoard, retries, labels and annotations."""

from collections.abc import Callable
from functools import partial

from drover.console.fields import Field, button, dialog
from drover.console.wizard.choices import add_registry
from drover.console.wizard.form import USUAL_RETRIES
from drover.console.wizard.sheet import Redraw, Sheet, section
from drover.errors import DroverError
from drover.kinds.addons.tensorboard import SERVICE_TYPES


def draw(sheet: Sheet) -> None:
    form = sheet.form
    with section("Registry credentials", "For a private image. They are kept in a Secret of the namespace."):
        sheet.part(lambda redraw: _draw_registries(sheet, redraw), "rows")
    with section("TensorBoard"):
        sheet.field("Serve TensorBoard beside the job", form, "tensorboard", kind="check", then=lambda: redraw_board())
        redraw_board = sheet.part(lambda _: _draw_board(sheet))
    with section("Failures"):
        hint = "How often roles that restart on failure may do so."
        sheet.field("Retries", form, "retries", span=3, example=str(USUAL_RETRIES), hint=hint)
    with section("Labels", "On the job and its pods."):
        sheet.pairs(form.labels, "labels", "label")
    with section("Annotations", "On the job."):
        sheet.pairs(form.annotations, "annotations", "annotation")


def _draw_board(sheet: Sheet) -> None:
    if sheet.form.tensorboard:
        sheet.field("Log path", sheet.form, "tensorboard_path", span=3, required=True, example="Such as /training_logs")
        hint = "It has no sign-in: whoever can reach the Service can read it."
        sheet.field(
            "Service type", sheet.form, "tensorboard_service", kind="select", options=SERVICE_TYPES, span=3, hint=hint
        )


def _draw_registries(sheet: Sheet, redraw: Redraw) -> None:
    chosen = sheet.form.pull_secrets

    def choose(name: str, wanted: bool) -> None:
        chosen[:] = [each for each in chosen if each != name] + [name] * wanted
        sheet.on_change()

    def added(name: str) -> None:
        sheet.choices.registries.append(name)
        choose(name, wanted=True)
        redraw()

    for name in dict.fromkeys((*sheet.choices.registries, *chosen)):
        Field(name, name in chosen, kind="check").on_edit(partial(choose, name))
    sheet.note("pull_secrets")
    button("+ Add credentials", lambda: _ask_for_credentials(sheet, added), style="small")


def _ask_for_credentials(sheet: Sheet, added: Callable[[str], None]) -> None:
    async def save() -> bool:
        try:
            await add_registry(
                sheet.client, name.value.strip(), server.value.strip(), user.value.strip(), password.value
            )
        except DroverError as error:
            refusal.say(str(error))
            return False
        added(name.value.strip())
        return True

    with dialog("Registry credentials", "Save the Secret", save):
        name = Field("Name of the Secret", hint=f"Whoever may read Secrets in {sheet.form.namespace} can read it.")
        server = Field("Registry", example="registry.example.com")
        user, password = Field("User", span=3), Field("Password or token", kind="password", span=3)
        refusal = Field("", kind="note")
