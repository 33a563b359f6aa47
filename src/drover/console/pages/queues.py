"""The tree of queues, and for one of them its quota, its links and who waits in it."""

import asyncio
import contextlib
import time

from nicegui import ui

from drover.console.feeds import polled
from drover.console.fields import button, search_in_address, use_forms
from drover.console.frame import confirm, namespace_picker, page
from drover.console.queues import dialogs, views
from drover.console.region import Region
from drover.console.visit import Visit
from drover.console.watches import Jobs, follow_jobs
from drover.errors import DroverError
from drover.model.progress import State
from drover.objects.resources import QUEUES
from drover.sdk import Forecast, JobInfo, QueueInfo
from drover.sdk.namespaces import may_change

_ASK_AGAIN_SECONDS = 15.0
_WAITING = (State.PENDING, State.RESTARTING)


@page("/queues", "Queues")
async def queues(visit: Visit) -> None:
    use_forms()
    shown = _Queues(visit, is_admin=await may_change(visit.client.kube, QUEUES))
    await namespace_picker(visit)
    await visit.follow("queues", polled(visit.client.queues), shown.take_queues)
    await follow_jobs(visit, shown.take_jobs)
    visit.spawn(shown.keep_asking())


class _Queues:
    def __init__(self, visit: Visit, *, is_admin: bool) -> None:
        self._visit, self._is_admin = visit, is_admin
        self._queues: list[QueueInfo] = []
        self._waiting: list[JobInfo] = []
        self._outlooks: dict[str, Forecast] = {}
        with ui.element("div").classes("toolbar"):
            search_in_address(visit, "Search queues", self._draw)
            if is_admin:
                button("New queue", lambda: dialogs.edit(visit, None, self._queues), style="primary")
        self._region = Region().on_action("edit", self._edit).on_action("delete", self._delete)
        self._region.on_action("link", self._link).on_action("unlink", self._unlink)

    def take_queues(self, queues: list[QueueInfo] | None) -> None:
        self._queues = (queues or []) if self._is_admin else views.mine(queues or [])
        if "queue" not in self._visit.query and (leaves := [each for each in self._queues if not each.children]):
            self._visit.query["queue"] = max(leaves, key=lambda each: (each.waiting, each.running)).name
        self._draw()

    def take_jobs(self, jobs: Jobs | None) -> None:
        self._waiting = [job for job in jobs.all if job.state in _WAITING] if jobs else []
        self._draw()

    async def keep_asking(self) -> None:
        """Each answer costs the scheduler a forecast, so it is asked only when the line changes, or after a while."""
        asked_of, asked_at = list[str](), 0.0
        while True:
            first = self._jobs[: views.MOST_IN_LINE]
            if [job.uid for job in first] != asked_of or time.monotonic() - asked_at > _ASK_AGAIN_SECONDS:
                answers = {}
                for job in first:
                    with contextlib.suppress(DroverError):
                        answers[job.uid] = await self._visit.client.why(job)
                self._outlooks, asked_of, asked_at = answers, [job.uid for job in first], time.monotonic()
                self._draw()
            await asyncio.sleep(1)

    @property
    def _jobs(self) -> list[JobInfo]:
        chosen = self._chosen
        return [job for job in self._waiting if job.queue == chosen.name] if chosen else []

    @property
    def _chosen(self) -> QueueInfo | None:
        return next((each for each in self._queues if each.name == self._visit.query.get("queue")), None)

    def _draw(self) -> None:
        query, queue = self._visit.query, self._chosen
        self._region.show(
            [
                views.tree(self._queues, query.get("queue", ""), query.get("q", "")),
                queue is not None and views.details(queue, is_admin=self._is_admin),
                queue is not None and views.line(queue, self._jobs, self._outlooks),
                queue is not None and views.links(queue, is_admin=self._is_admin),
            ]
        )

    def _edit(self, _: str) -> None:
        if self._chosen:
            dialogs.edit(self._visit, self._chosen, self._queues)

    def _link(self, _: str) -> None:
        if self._chosen:
            dialogs.link(self._visit, self._chosen)

    async def _unlink(self, subject: str) -> None:
        kind, _, name = subject.partition(":")
        if (queue := self._chosen) is None or kind not in views.SUBJECTS:
            return
        if await confirm(f"Unlink {name}?", f"They can add no more work to {queue.name}. What runs goes on.", "Unlink"):
            with self._visit.attempt(f"{name} is unlinked."):
                await self._visit.client.unlink(queue.name, **{kind: [name]})

    async def _delete(self, _: str) -> None:
        if (queue := self._chosen) and await confirm(f"Delete queue {queue.name}?", "Its links go with it.", "Delete"):
            with self._visit.attempt():
                await self._visit.client.delete_queue(queue.name)
                ui.navigate.to("/queues")
