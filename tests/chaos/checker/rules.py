"""What must never be so, and what must not stay so. Each rule is a pure function of the World."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.chaos.checker.world import (
    OWN_EXIT_CODE,
    grants_of,
    has_ended,
    moment,
    name_of,
    node_of,
    owner_of,
    progress_of,
    statuses_of,
)

_ROUNDING_SECONDS = 1  # The API server's times have no fractions.
_STOPPING_SECONDS = 10  # A kubelet may restart a container before it hears that the job has ended.
_BEATING_SECONDS = 2


class Finding(NamedTuple):
    rule: str
    subject: str
    text: str


def booked_twice(world):
    """An agent may move a pod to a card that the scheduler is just giving away, and then moves that pod too.

    So each of the two answers for its own: the scheduler for the cards that it chose, the agent for those it admitted.
    """
    holding = [(pod, grants_of(pod)) for pod in world.all("Pod") if node_of(pod) and not has_ended(pod)]
    as_bound = [(pod, grants) for pod, grants in holding if grants == world.pod_pasts[pod["metadata"]["uid"]].booked]
    admitted = [(pod, grants) for pod, grants in holding if pod["status"].get("startTime")]
    for group in (as_bound, admitted):
        for card, facts in world.cards().items():
            tenants = [(name_of(pod), grants[card]) for pod, grants in group if card in grants]
            if excess := _excess(facts, tenants):
                yield Finding("overbooked", f"{card} {_names(tenants)}", f"The API has {excess}.")


def used_twice(world):
    """A card is at its fullest just as some container starts."""
    cards, present = world.cards(), defaultdict(list)
    for run in sorted(world.runs, key=lambda run: run.began):
        for card in cards.keys() & run.cards:
            present[card] = [*(each for each in present[card] if each.last_beat >= run.began), run]
            tenants = [(each.pod, each.share) for each in present[card]]
            if excess := _excess(cards[card], tenants):
                yield Finding("overbooked", f"{card} {run.began}", f"Containers ran at once with {excess}.")


def given_other_cards(world):
    for run in world.runs:
        order, past = world.orders[run.job], world.pod_pasts.get(run.pod_uid)
        if (run.devices, run.share) != (order.cards, order.share):
            asked, got = (order.cards, order.share), (run.devices, run.share)
            yield Finding("wrong cards", run.pod_uid, f"{run.pod} asked for (cards, share) {asked}, and got {got}.")
        elif past and past.started_with is not None and not past.started_with.keys() >= set(run.cards):
            text = f"{run.pod} saw {run.cards}, but its pod has {list(past.started_with)}."
            yield Finding("wrong cards", run.pod_uid, text)


def lost(world):
    """No job here has a retry to spare, so one that is blamed for a fault fails."""
    finished = Counter(job for job, _ in {(run.job, run.pod) for run in world.runs if run.finished})
    present = world.jobs()
    for name, order in world.orders.items():
        ending, is_done = world.endings.get(name), finished[name] >= order.finishers
        may_be_gone = order.withdrawn or (order.expires and (ending or is_done))
        if name in world.seen_jobs and name not in present and not may_be_gone:
            yield Finding("lost", name, f"{name} has vanished.")
        if not ending:
            continue
        code = ending.get("firstFailure", {}).get("exitCode")
        if ending["state"] != order.outcome or (order.outcome == "Failed" and code != OWN_EXIT_CODE):
            yield Finding("lost", name, f"{name} {ending['state']}, and not by its own doing: {ending.get('message')}")
        elif ending["state"] == "Succeeded" and not is_done:
            yield Finding("lost", name, f"{name} Succeeded, but its work was not finished.")


def revived(world):
    for name, job in world.jobs().items():
        if (ending := world.endings.get(name)) and (state := progress_of(job).get("state")) != ending["state"]:
            yield Finding("run again", f"{name} status", f"{name} had {ending['state']}, and is now {state}.")


def run_again(world):
    ends = {name: moment(ending["endedAt"]) for name, ending in world.endings.items()}
    for uid, past in world.pod_pasts.items():
        if past.job in ends and past.created > ends[past.job] + _ROUNDING_SECONDS:
            yield Finding("run again", uid, f"Pod {past.name} was made after its job had ended.")
    started = set()
    for run in sorted(world.runs, key=lambda run: run.began):
        if run.pod in started and run.job in ends and run.began > ends[run.job] + _STOPPING_SECONDS:
            yield Finding("run again", f"{run.pod} {run.began}", f"{run.pod} started again after its job had ended.")
        started.add(run.pod)


def partial(world):
    attempts = defaultdict(list)
    for pod in world.all("Pod"):
        if node_of(pod) and pod["status"].get("phase") != "Failed" and "deletionTimestamp" not in pod["metadata"]:
            attempts[owner_of(pod), pod["metadata"].get("labels", {}).get("drover.dev/attempt")].append(pod)
    for (job, attempt), members in attempts.items():
        if job in world.orders and len(members) < (size := world.orders[job].size) and not all(map(has_ended, members)):
            yield Finding("partial", f"{job} {attempt}", f"{job} holds cards with {len(members)} of {size} pods.")


def leaked_objects(world):
    jobs = world.jobs()
    for kind in ("Pod", "Service", "PodGroup", "ConfigMap"):
        for uid, thing in world.objects[kind].items():
            if not (order := world.orders.get(owner_of(thing))):
                continue
            if order.name not in jobs:
                yield Finding("leaked", uid, f"{kind} {name_of(thing)} outlives its job.")
            elif order.name in world.endings and not _may_stay(kind, thing, order):
                yield Finding("leaked", uid, f"{kind} {name_of(thing)} is still active, though its job has ended.")
    for name in jobs:
        order = world.orders[name]
        if order.withdrawn or (order.expires and name in world.endings):
            yield Finding("leaked", name, f"Job {name} should be gone.")


def leaked_cards(world):
    live = {uid for uid, pod in world.objects["Pod"].items() if not has_ended(pod)}
    for node, uids in world.ledgers.items():
        for uid in uids - live:
            yield Finding("leaked", f"ledger {uid}", f"The ledger of {node} keeps cards for {uid}, which has ended.")
    for each in world.all("NodeCards"):
        for uid in {uid for uids in each.get("status", {}).get("holders", {}).values() for uid in uids} - live:
            yield Finding("leaked", f"holder {uid}", f"NodeCards {name_of(each)} names {uid}, which has ended.")
    for run in world.runs:
        if run.pod_uid not in live and run.last_beat > world.now - _BEATING_SECONDS:
            yield Finding("leaked", f"process {run.pod_uid}", f"{run.pod} still runs, though its pod has ended.")


def stuck(world):
    jobs = world.jobs()
    for order in world.unfinished():
        progress = progress_of(jobs.get(order.name, {}))
        said = " ".join(progress.get(field, "") for field in ("state", "reason", "message"))
        yield Finding("stuck", order.name, f"{order.name} has not ended: {said}")


def unhealed(world):
    published = {name_of(each): each.get("status", {}).get("cards", []) for each in world.all("NodeCards")}
    for node in world.all("Node"):
        name, status = name_of(node), node["status"]
        sound = [card for card in published.get(name, []) if "fault" not in card]
        counts = {len(sound), *(int(status[side].get("nvidia.com/gpu", 0)) for side in ("capacity", "allocatable"))}
        if len(counts) > 1 or not sound:
            yield Finding("leaked", f"cards of {name}", f"Not all cards of {name} are back in service.")
        if taints := node["spec"].get("taints"):
            yield Finding("stuck", name, f"{name} is tainted: {taints}")
    for pod in world.all("Component"):
        if not any(each["ready"] for each in statuses_of(pod)):
            yield Finding("stuck", name_of(pod), f"{name_of(pod)} is not ready.")


AT_EVERY_CHANGE = (booked_twice, revived)
NEVER = (used_twice, given_other_cards, lost, run_again)
NOT_FOR_LONG = (partial, leaked_objects, leaked_cards)
NOT_ONCE_CALM = (stuck, unhealed)


def _excess(card, tenants):
    """`tenants` are pairs of a name and a share."""
    shares, where = [share for _, share in tenants], f"card {card['id']} given to {_names(tenants)}"
    if None in shares:
        return len(shares) > 1 and f"{where}, and whole to one of them"
    memory, compute = sum(mib for mib, _ in shares), sum(percent for _, percent in shares)
    is_over = memory > card["memoryMib"] - card.get("reservedMib", 0) or compute > 100
    return is_over and f"{where}, {memory} MiB and {compute}% in all"


def _names(tenants):
    return ", ".join(sorted(name for name, _ in tenants))


def _may_stay(kind, thing, order):
    """An ended job keeps its logs."""
    if kind == "ConfigMap":
        return True
    return not order.cleans_up and (kind == "Service" or (kind == "Pod" and has_ended(thing)))
