"""Whether a queue takes a gang at all, however much room there is."""

from collections.abc import Collection

from drover.engine.cluster import Cluster
from drover.engine.quantities import span
from drover.engine.queues import Chain
from drover.model.reasons import Code, Reason
from drover.model.terms import Terms
from drover.model.words import listed


def broken_rule(cluster: Cluster, chain: Chain, terms: Terms, stated: Collection[Terms] = ()) -> Reason | None:
    """`stated` holds the terms of the PodGroup and of each pod, which `terms` has merged."""
    tree, queue = cluster.books.tree, chain[0]
    if terms.fault:
        return Reason(Code.UNSUPPORTED, terms.fault)
    if tree.get(queue.name) is None:
        return Reason(
            Code.QUEUE_RULE, f"Queue {queue.name[:253]} does not exist.", "`drover queue list` shows those that do."
        )
    for each in chain:
        if each.fault:
            return Reason(Code.QUEUE_RULE, f"Queue {each.name} is set up wrongly, so it starts nothing. {each.fault}")
        if each.closed:
            return Reason(Code.QUEUE_CLOSED, f"Queue {each.name} is closed, and starts nothing until it is opened.")
    if children := tree.children(queue.name):
        names = listed([child.name for child in children])
        return Reason(Code.QUEUE_RULE, f"Queue {queue.name} runs no jobs itself; only those under it do: {names}.")

    for each in chain:
        if each.priorities and (barred := sorted({one.priority_class for one in stated} - {"", *each.priorities})):
            allowed = listed(each.priorities, most=8)
            return Reason(Code.QUEUE_RULE, f"Queue {each.name} does not permit priority {barred[0]}, only {allowed}.")
        if (longest := each.longest_time_limit) and terms.time_limit and terms.time_limit > longest:
            message = f"Its time limit is {span(terms.time_limit)}; queue {each.name} permits at most {span(longest)}."
            return Reason(Code.QUEUE_RULE, message)
    return None
