"""The datasets and other claims that jobs can mount."""

import htpy as h
from nicegui import ui

from drover.console.feeds import polled
from drover.console.fields import search_in_address, use_forms
from drover.console.frame import namespace_picker, page
from drover.console.markup import empty, link, state, table
from drover.console.region import Region
from drover.console.visit import Visit
from drover.sdk import DataInfo
from drover.sdk.words import span

_MOST_SHOWN = 200
_HEADINGS = ("Name", "Namespace", "State", "Size", "Access", "Age", "Owner", "Description", h.span(".unseen")["Use"])


@page("/datasets", "Datasets")
async def datasets(visit: Visit) -> None:
    claims: list[DataInfo] | None = None

    def take(read: list[DataInfo] | None) -> None:
        nonlocal claims
        claims = read
        region.show(None if claims is None else _claims(claims, visit.query.get("q", "").lower()))

    use_forms()
    await namespace_picker(visit)
    with ui.element("div").classes("toolbar"):
        search_in_address(visit, "Search by name, owner or description", lambda: take(claims))
    region = Region()
    await visit.follow(("data", visit.scope), polled(lambda: visit.client.data(all_namespaces=visit.everywhere)), take)


def _claims(claims: list[DataInfo], search: str) -> h.Node:
    found = [each for each in claims if search in f"{each.name} {each.owner or ''} {each.description or ''}".lower()]
    if not claims:
        advice = "A dataset is a PersistentVolumeClaim. Its annotations owner and description show here."
        return h.section(".panel")[empty("No datasets here", advice, sign="storage")]
    if not found:
        return h.section(".panel")[empty("No dataset matches", "Clear the search.", sign="search_off")]
    more = len(found) > _MOST_SHOWN and h.p(".muted")[f"These are {_MOST_SHOWN} of {len(found):,}. Search for others."]
    return h.section(".panel")[table(_HEADINGS, map(_row, found[:_MOST_SHOWN])), more]


def _row(claim: DataInfo) -> list[h.Node]:
    use = link("/new", namespace=claim.namespace, dataset=claim.name)
    return [
        h.strong[claim.name],
        claim.namespace,
        state(claim.state),
        claim.size,
        ", ".join(claim.access_modes),
        span(claim.created_at),
        claim.owner,
        h.span(".wraps")[claim.description],
        h.a(".nowrap", href=use, aria_label=f"Use in a job: {claim.name}")["Use in a job"],
    ]
