"""What is mine, what is free, and what needs me."""

from drover.console.frame import namespace_picker, page
from drover.console.markup import facts, panel
from drover.console.region import Region
from drover.console.visit import Visit


@page("/", "Home")
async def home(visit: Visit) -> None:
    await namespace_picker(visit)
    Region(panel("You", facts([("User", visit.identity.name), ("Queues", ", ".join(visit.identity.queues))])))
