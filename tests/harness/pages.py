"""For a stand-in of the API client, which a `Cache` lists from."""

import msgspec

from drover.kube.client import Page, decode


def page_of(items, into):
    return decode(msgspec.json.encode({"metadata": {}, "items": items}), Page[into])
