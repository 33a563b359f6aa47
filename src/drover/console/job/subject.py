"""The job that a page is about, kept current."""

import asyncio
import functools
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass

from drover.console.runtime import described
from drover.console.visit import Visit
from drover.errors import NotFound
from drover.kube.client import Client
from drover.sdk import JobInfo
from drover.sdk.jobs import Found, describe
from drover.sdk.namespaces import usual_queues
from drover.sdk.watching import JobWatch


@dataclass(frozen=True)
class Subject:
    visit: Visit
    found: Found

    @functools.cached_property
    def job(self) -> JobInfo:
        """As it was when the page was opened."""
        return describe(self.found)

    async def follow(self, draw: Callable[[JobInfo | None], object]) -> None:
        await self.visit.follow(
            ("job", self.job.uid), functools.partial(changes, self.visit.client.kube, self.found), draw
        )


async def changes(kube: Client, found: Found) -> AsyncGenerator[JobInfo, None]:
    meta = found.stored.metadata
    queue = (await usual_queues(kube, meta.namespace)).get(meta.namespace)
    async with JobWatch(kube, found, with_pods=True) as watch:
        while not watch.is_deleted:
            yield described(watch.job(), sorted(watch.pods.values(), key=lambda pod: pod.replica), queue)
            await watch.news()
            await asyncio.sleep(0.1)
    raise NotFound(f"Job {meta.name} has been deleted.")
