"""Names that are typed by hand, and so in more than one way."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from msgspec.structs import replace

from drover.model.queues import DEFAULT
from drover.model.terms import Terms
from drover.simulate.site import Site
from drover.simulate.workload import Job


def respelt(site: Site, jobs: Sequence[Job]) -> list[Job]:
    """Or the jobs of `Vision` would escape the quota of `vision`. The site's spelling stands, or else the first."""
    queue, user = speller((DEFAULT, *(each.name for each in site.queues))), speller(())

    @cache
    def mended(terms: Terms) -> Terms:
        return replace(terms, queue=queue(terms.queue), submitter=user(terms.submitter))

    return [replace(job, terms=mended(job.terms)) for job in jobs]


def speller(known: Iterable[str]) -> Callable[[str], str]:
    spellings = {_folded(name): name for name in known}
    return lambda name: spellings.setdefault(_folded(name), name)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
