"""A quota that a gang would pass, in words."""

from drover.engine.quantities import amount, figure
from drover.engine.quota import Excess
from drover.engine.tariff import Tariff
from drover.model.words import agreeing


def sentence(tariff: Tariff, excess: Excess) -> str:
    """It starts with `Needs`."""
    account, key = excess.account, excess.key
    needs, bound = f"Needs {amount(tariff, key, excess.need)}", figure(tariff, key, excess.bound)
    if excess.guaranteed:
        kept, free = (
            figure(tariff, key, excess.guaranteed),
            figure(tariff, key, max(excess.need, excess.bound - excess.held)),
        )
        if excess.final:
            return f"{needs}, but other queues are guaranteed {kept} of the cluster's {bound}."
        return f"{needs}; {free} {agreeing(free, 'is', 'are')} free, but other queues are guaranteed {kept} of those."
    if account.user:
        limit, holds = f"queue {account.queue} allows each user {bound}", f"{account.user[:253]} holds"
    elif account.protected:
        limit, holds = f"the quota of queue {account.queue} is {bound}", "its protected jobs hold"
    else:
        limit, holds = f"the ceiling of queue {account.queue} is {bound}", "its jobs hold"
    if excess.final:
        return f"{needs}, but {limit}."
    return f"{needs}; {limit}, and {holds} {figure(tariff, key, excess.held)}."
