"""The second step: the job's code, its command, and its data."""

import htpy as h
from nicegui.events import MultiUploadEventArguments

from drover.console.fields import Field
from drover.console.region import Region
from drover.console.wizard.form import CodeKind, Mount
from drover.console.wizard.sheet import Redraw, Sheet, section
from drover.console.wizard.uploads import Picker
from drover.errors import DroverError

_SOURCES = {"none": "None", "upload": "Upload", "git": "Git", "store": "Object store (BOS, S3)"}
_DATA = {"dataset": "Dataset", "claim": "Claim", "temp": "Temporary", "host": "Host path", "nfs": "NFS"}
_EXAMPLES = {"host": "/mnt/data", "nfs": "SERVER:/EXPORT"}


def draw(sheet: Sheet) -> None:
    form = sheet.form
    with section("Code", "It is in place before any replica starts."):
        sheet.field(
            "Source", form.code, "kind", kind="radio", options=_SOURCES, read=CodeKind, then=lambda: redraw_source()
        )
        redraw_source = sheet.part(lambda redraw: _draw_source(sheet, redraw))
        hint = "Each role runs it, unless it has a start command. With none, the image's own runs."
        sheet.field("Command", form, "command", kind="lines", rows=2, example="Such as python train.py", hint=hint)
    with section("Data", "Each is mounted in every replica."):
        sheet.rows(form.data, "data", "mount", Mount, lambda mount, row: _draw_mount(sheet, mount, row))


def _draw_source(sheet: Sheet, redraw: Redraw) -> None:
    code = sheet.form.code
    if code.kind is CodeKind.UPLOAD:
        _draw_upload(sheet, redraw)
    elif code.kind is not CodeKind.NONE:
        is_git = code.kind is CodeKind.GIT
        example = "https://HOST/REPO or git@HOST:REPO" if is_git else "bos://BUCKET/KEY or s3://BUCKET/KEY"
        sheet.field("Address", code, "address", at="code", required=True, example=example)
        if is_git:
            sheet.field("Branch, tag or commit", code, "ref", at="code.ref", span=3, example="The default branch")
        keys = "username and password, or ssh-privatekey and known_hosts" if is_git else "AWS_ACCESS_KEY_ID and so on"
        sheet.field("Secret", code, "secret", at="code.secret", span=3, hint=f"With the keys {keys}.")


def _draw_upload(sheet: Sheet, redraw: Redraw) -> None:
    code = sheet.form.code

    async def receive(event: MultiUploadEventArguments) -> None:
        try:
            code.upload = await sheet.shelf.put(event.files, sheet.client)
        except DroverError as error:
            refusal.say(str(error))
        else:
            redraw()
            sheet.on_change()

    most_bytes, has_bucket = sheet.visit.settings.upload_bytes, sheet.choices.has_bucket
    Picker(most_bytes, lambda words: refusal.say(words), has_bucket=has_bucket).on_multi_upload(receive)
    refusal = Field("", kind="note")
    sheet.note("code")
    if code.upload or code.earlier_upload:
        held = f"Received {sheet.shelf.summary}." if code.upload else "It has the earlier job's upload."
        Region(h.div(".notice.good")[held])


def _draw_mount(sheet: Sheet, mount: Mount, row: str) -> None:
    def draw_source(_: Redraw) -> None:
        claims = {each.name: f"{each.name} ({each.size})" for each in sheet.choices.claims}
        if mount.kind in ("dataset", "claim") and claims:
            options = {"": "Choose one"} | claims
            sheet.field(f"{row} source", mount, "source", kind="select", options=options, at="-", quiet=True)
        elif mount.kind != "temp":
            example = _EXAMPLES.get(mount.kind, "Its name")
            sheet.field(f"{row} source", mount, "source", example=example, at="-", quiet=True)

    def change_kind() -> None:
        mount.source = ""
        redraw()

    sheet.field(f"{row} kind", mount, "kind", at="-", quiet=True, kind="select", options=_DATA, then=change_kind)
    redraw = sheet.part(draw_source, "through")
    sheet.field(f"{row} path", mount, "path", at="-", quiet=True, example="Mount at /path")
    sheet.field("Read-only", mount, "read_only", at="-", kind="check")
