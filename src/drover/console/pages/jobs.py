"""The list of jobs. Only one page of it ever reaches the browser."""

from collections.abc import Sequence

import htpy as h
from nicegui import ui

from drover.console.frame import namespace_picker, page, search_box
from drover.console.markup import action, empty, job_link, link, meter, person, state, table
from drover.console.region import Region
from drover.console.runtime import ran, waited
from drover.console.sifting import ORDERS, Sifted, sift
from drover.console.visit import Visit
from drover.console.watches import Jobs, Nodes, follow_jobs, follow_nodes
from drover.kinds.table import KINDS
from drover.model.progress import State
from drover.sdk import JobInfo
from drover.sdk.words import cards_asked, span

_FILTERS = ("q", "state", "kind", "queue", "mine", "sweep")
_HEADINGS = ("Name", "State", "Submitter", "Queue", "Replicas", "Cards", "Use", "Waited", "Ran", "Age")


@page("/jobs", "Jobs")
async def jobs_page(visit: Visit) -> None:
    await namespace_picker(visit)
    listing = _Listing(visit)
    await follow_jobs(visit, listing.take_jobs)
    visit.spawn(listing.add_use())
    visit.every(5, listing.draw)


class _Listing:
    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._jobs: Jobs | None = None
        self._nodes: Nodes | None = None
        with ui.element("div").classes("toolbar"):
            search_box("Name, submitter or label=value", visit.query.get("q", ""), lambda q: self._choose(q=q))
            self._select("state", list(State))
            self._select("kind", [kind.resource.kind for kind in KINDS])
            self._queues = self._select("queue", [])
            mine = ui.checkbox("Only mine", value=bool(visit.query.get("mine")))
            mine.on_value_change(lambda event: self._choose(mine=1 if event.value else None))
        self._region = Region(h.div(".panel")[empty("Reading the jobs…", sign="hourglass_empty")])
        self._region.on_action("page", lambda number: self._choose(page=number))
        self._region.on_action("sort", lambda column: self._choose(sort=column if column in ORDERS else None))

    def take_jobs(self, jobs: Jobs | None) -> None:
        self._jobs = jobs
        if jobs is None:
            self._region.show(None)
            return
        queues = sorted({job.queue for job in jobs.all if job.queue} | {self._visit.query.get("queue", "")} - {""})
        if queues != self._queues.options:
            self._queues.set_options(queues)
        self.draw()

    async def add_use(self) -> None:
        """Only once the list is on the screen, since it takes reading every node."""

        def take(nodes: Nodes | None) -> None:
            self._nodes = nodes

        await ui.context.client.connected()
        await follow_nodes(self._visit, take)
        self.draw()

    def draw(self) -> None:
        if self._jobs is None:
            return
        query = self._visit.query
        sifted = sift(self._jobs, query, self._visit.identity.name)
        content: h.Node
        if sifted.rows:
            content = [table([self._heading(each) for each in _HEADINGS], map(self._row, sifted.rows)), _pager(sifted)]
        elif query.keys() & _FILTERS:
            content = empty("No job matches", h.a(href="/jobs")["Clear the filters"], sign="search_off")
        else:
            content = empty("There are no jobs here yet", h.a(href="/new")["Start one"], sign="rocket_launch")
        sweep = "sweep" in query and h.p[f"The jobs of sweep {query['sweep']}. ", h.a(href="/jobs")["Show all jobs"]]
        self._region.show(h.div(".panel.jobs")[sweep, content])

    def _select(self, field: str, options: Sequence[str]) -> ui.select:
        value = self._visit.query.get(field) or None
        choices = [*dict.fromkeys(map(str, [*options, *filter(None, [value])]))]
        select = ui.select(choices, label=field.capitalize(), value=value, clearable=True)
        return select.on_value_change(lambda event: self._choose(**{field: event.value}))

    def _choose(self, **changes: object) -> None:
        self._visit.set_query(**{"page": None, "namespace": self._visit.scope, **changes})
        self.draw()

    def _heading(self, words: str) -> h.Node:
        if (column := words.lower()) not in (*ORDERS, "age"):
            return words
        is_chosen = self._visit.query.get("sort", "age") == column
        return action([words, is_chosen and " ↓"], "sort", column, style="plain")

    def _row(self, job: JobInfo) -> Sequence[h.Node]:
        tally = ", ".join(f"{count:,} {each.lower()}" for each, count in job.counts.items())
        name = h.a(href=link("/jobs", namespace=job.namespace, sweep=job.name))[job.name] if tally else job_link(job)
        about = f"{job.kind} in {job.namespace}" if self._visit.everywhere else job.kind
        reason = f"Sweep: {tally}" if tally else job.reason if job.reason != job.state else None
        use = self._nodes.use_by_job.get((job.namespace, job.name)) if self._nodes else None
        return (
            [name, h.div(".aside")[about]],
            [state(job.state), reason and h.span(".aside", title=job.message)[f" {reason}"]],
            person(job.submitter),
            job.queue,
            job.size,
            cards_asked(job),
            None if use is None else meter(use, 100, f"{use}%"),
            waited(job),
            ran(job),
            span(job.created_at),
        )


def _pager(sifted: Sifted) -> h.Node:
    last = sifted.first + len(sifted.rows) - 1
    return h.div(".toolbar.end")[
        h.span(".muted")[f"{sifted.first:,} to {last:,} of {sifted.total:,}"],
        sifted.page > 1 and action("Previous", "page", str(sifted.page - 1), style="small"),
        last < sifted.total and action("Next", "page", str(sifted.page + 1), style="small"),
    ]
