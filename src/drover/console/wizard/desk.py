"""The wizard as a whole: its steps, the checks that follow each edit, and the submit."""

import asyncio
import contextlib
import copy
from collections.abc import Callable
from typing import NamedTuple

import htpy as h
from nicegui import ui

from drover.console.fields import box
from drover.console.markup import action, job_path
from drover.console.region import Region
from drover.console.wizard import step_advanced, step_basics, step_code, step_roles, summary
from drover.console.wizard.checks import UNFILLED, WHOLE_JOB, Problems, problems
from drover.console.wizard.form import CodeKind, Form
from drover.console.wizard.sheet import Sheet
from drover.console.wizard.views import Views, views
from drover.console.wizard.writing import manifests
from drover.errors import DroverError, InvalidInput
from drover.objects.meta import Json
from drover.objects.sources import CODE_ANNOTATION
from drover.objects.uploads import NO_UPLOAD_YET
from drover.sdk import Forecast
from drover.sdk.sweeps import lookup

_PAUSE_SECONDS = 0.4  # Of typing, before the cluster is asked.
_ASK_AGAIN_SECONDS = 15.0
_WRONG = (".wizard [aria-invalid=true]", ".wizard .wrong")
_FOCUS = """requestAnimationFrame(() => {
  const found = FOUND;
  found?.closest("details")?.setAttribute("open", "");
  found?.scrollIntoView({ block: "center" });
  found?.focus();
})"""


class Step(NamedTuple):
    title: str
    draw: Callable[[Sheet], None]
    fields: tuple[str, ...]


STEPS = (
    Step("Basics", step_basics.draw, ("name", "namespace", "queue", "overcommit", "delay_tolerance", "time_limit")),
    Step("Code and data", step_code.draw, ("code", "command", "data")),
    Step("Roles", step_roles.draw, ("roles",)),
    Step("Advanced", step_advanced.draw, ("pull_secrets", "tensorboard_path", "retries", "labels", "annotations")),
)


class Desk:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet, self._step, self._view = sheet, 0, "yaml"
        self._left: set[int] = set()  # The steps that the user has tried to move on from.
        self._problems: Problems = {}
        self._taken: tuple[str, str] | None = None  # A namespace, and a name that a job there has.
        self._answer: Forecast | DroverError | None = None
        self._views: Views | None = None
        self._edited, self._is_submitting = asyncio.Event(), False
        with box("wizard"):
            with box("stack"):
                self._steps = Region().on_action("step", self._go)
                self._redraw = sheet.part(lambda _: STEPS[self._step].draw(sheet), "stack")
                self._buttons = Region().classes("footer").on_action("step", self._go).on_action("next", self._next)
                self._buttons.on_action("create", self._create)
            with box("stack summary"):
                self._verdict = Region().on_action("step", self._go).props("role=status")
                self._text = Region().on_action("view", self._choose_view).on_action("copy", self._copy)
        sheet.on_change = self._check
        self._check()
        sheet.visit.spawn(self._keep_asking())

    async def start_from(self, form: Form) -> None:
        form.namespace = form.namespace or self._sheet.form.namespace
        self._sheet.form, self._left = form, set(range(len(STEPS)))
        await self._sheet.read_choices()
        self._redraw()
        self._check()

    def _check(self) -> None:
        self._problems, self._answer = problems(self._sheet.form), None
        self._views = None if self._problems else self._views
        self._edited.set()
        self._show()

    def _all_problems(self) -> Problems:
        form = self._sheet.form
        is_taken = self._taken == (form.namespace, form.name.strip())
        return self._problems | ({"name": f"Namespace {form.namespace} has a job of this name."} if is_taken else {})

    def _show(self) -> None:
        found = self._all_problems()
        told = {at: words for at, words in found.items() if words not in UNFILLED or _step_of(at) in self._left}
        self._sheet.show(told)
        self._steps.show(_step_bar(self._step, set(map(_step_of, told))))
        self._buttons.show(_buttons(self._step, is_submitting=self._is_submitting))
        steps = sorted({step for step in map(_step_of, found) if step is not None})
        lacking = [action(STEPS[step].title, "step", str(step), style="small") for step in steps]
        answer = InvalidInput(found[WHOLE_JOB]) if WHOLE_JOB in found else self._answer
        self._verdict.show(summary.verdict(answer, lacking))
        self._text.show(summary.as_text(self._views, self._view))

    def _go(self, step: str) -> None:
        if step in map(str, range(len(STEPS))):
            self._step = int(step)
            self._redraw()
            self._show()
            _focus(
                *_WRONG,
                ".wizard :is(input:not([type=radio]), input:checked, select)",
            )

    def _next(self, _: str) -> None:
        self._left.add(self._step)
        if self._step in map(_step_of, self._all_problems()):
            self._show()
            _focus(*_WRONG)
        else:
            self._go(str(self._step + 1))

    def _choose_view(self, view: str) -> None:
        self._view = view if view in summary.TITLES else self._view
        self._show()

    def _copy(self, _: str) -> None:
        if not self._problems:
            ui.clipboard.write(getattr(views(self._sheet.form), self._view))
            ui.notify("Copied", icon="check")

    async def _create(self, _: str) -> None:
        sheet, self._left = self._sheet, set(range(len(STEPS)))
        if found := self._all_problems():
            return self._go(str(min(step if (step := _step_of(at)) is not None else self._step for at in found)))
        if self._is_submitting:
            return None
        self._is_submitting = True
        self._show()
        code = sheet.form.code.upload if sheet.form.code.kind is CodeKind.UPLOAD else None
        with sheet.visit.attempt(), sheet.shelf.hidden():
            [job] = await sheet.client.submit(*manifests(sheet.form), code=code)
            return ui.navigate.to(job_path(job.namespace, job.name))
        self._is_submitting = False
        return self._show()

    async def _keep_asking(self) -> None:
        """An answer about a form that has changed since is dropped."""
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._edited.wait(), _ASK_AGAIN_SECONDS)
            while self._edited.is_set():
                self._edited.clear()
                await asyncio.sleep(_PAUSE_SECONDS)
            if not self._problems:
                shown = await asyncio.to_thread(views, copy.deepcopy(self._sheet.form))
                self._views = None if self._problems else shown
                self._show()
            answer = None if self._is_submitting else await self._ask()
            if not (self._edited.is_set() or self._is_submitting):
                self._answer = answer
                self._show()

    async def _ask(self) -> Forecast | DroverError | None:
        form, client = self._sheet.form, self._sheet.client
        if (name := form.name.strip()) and not self._problems.keys() & {"name", "namespace"}:
            with contextlib.suppress(DroverError):
                self._taken = (client.namespace, name) if await lookup(client.kube, name, client.namespace) else None
        if self._all_problems() or self._edited.is_set():
            return None
        try:
            return (await client.preview(*_for_a_preview(form)))[0]
        except DroverError as error:
            return error


def _for_a_preview(form: Form) -> list[Json]:
    """The upload was tried when it came, and is not packed again for each question."""
    objects = manifests(form)
    if form.code.kind is CodeKind.UPLOAD and form.code.upload:
        objects[-1]["metadata"]["annotations"][CODE_ANNOTATION] = NO_UPLOAD_YET
    return objects


def _step_of(at: str) -> int | None:
    return next((index for index, step in enumerate(STEPS) if at.partition(".")[0] in step.fields), None)


def _step_bar(current: int, wrong: set[int | None]) -> h.Element:
    return h.nav(".steps", aria_label="Steps")[
        [
            h.button(type="button", data_action="step", data_value=index, aria_current=index == current and "step")[
                h.span(".mark.bad", role="img", aria_label="has errors")["!"]
                if index in wrong
                else h.span(".mark", aria_hidden="true")[index + 1],
                step.title,
            ]
            for index, step in enumerate(STEPS)
        ]
    ]


def _buttons(step: int, *, is_submitting: bool) -> h.Element:
    is_last = step == len(STEPS) - 1
    return h.div(".toolbar.end")[
        step > 0 and action("Back", "step", str(step - 1)),
        not is_last and action("Next", "next", style="primary"),
        action("Creating…" if is_submitting else "Create job", "create", style="primary" * is_last),
    ]


def _focus(*selectors: str) -> None:
    """On the first element that any of them finds, once the browser has drawn the change."""
    found = " ?? ".join(f"document.querySelector({each!r})" for each in selectors)
    ui.run_javascript(_FOCUS.replace("FOUND", found))
