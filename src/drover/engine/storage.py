"""Claims and volumes as events leave them, and what a pod's claims mean for where it can go."""

from collections import Counter
from collections.abc import Iterable

from drover.engine.line import Change, Line
from drover.model.nodes import Affinity, both
from drover.model.pods import Pod
from drover.model.reasons import Code, Reason
from drover.model.volumes import Claim, LateClass, Space, Volume


class Storage:
    def __init__(self, line: Line) -> None:
        self._line = line
        self.claims: dict[tuple[str, str], Claim] = {}  # By namespace and name.
        self.volumes: dict[str, Volume] = {}
        self.late_classes: dict[str, LateClass] = {}
        self.spaces: dict[tuple[str, str], Space] = {}
        self.metered: set[str] = set()  # The drivers that report their space.
        self.users: dict[tuple[str, str], dict[str, Pod]] = {}  # By claim and UID: pods that wait or hold a node.

    def put_claim(self, namespace: str, name: str, claim: Claim) -> None:
        self.claims[namespace, name] = claim
        self._wake()

    def remove_claim(self, namespace: str, name: str) -> None:
        self.claims.pop((namespace, name), None)
        self._wake()

    def put_volume(self, name: str, volume: Volume) -> None:
        self.volumes[name] = volume
        self._wake()

    def remove_volume(self, name: str) -> None:
        self.volumes.pop(name, None)
        self._wake()

    def put_class(self, name: str, late: LateClass | None) -> None:
        if late:
            self.late_classes[name] = late
        else:
            self.late_classes.pop(name, None)
        self._wake()

    def put_space(self, namespace: str, name: str, space: Space | None) -> None:
        before = self.spaces.pop((namespace, name), None)
        if space is not None:
            self.spaces[namespace, name] = space
        if space != before:
            self._wake()

    def put_driver(self, name: str, *, reports_space: bool) -> None:
        self.metered = self.metered - {name} | ({name} if reports_space else set())
        self._wake()

    def obstacle(self, pod: Pod) -> Reason | None:
        if reason := next(filter(None, (self._unusable(pod, name) for name in pod.claims)), None):
            return reason
        classes = [claim.storage_class for claim in self.unbound(pod).values()]
        if sum(not self.late_classes[name].provisions for name in classes) > 1:
            return Reason(
                Code.UNSUPPORTED,
                f"Pod {pod.name} mounts several unbound WaitForFirstConsumer claims that have no provisioner, "
                "which Drover does not support yet.",
                "Set volumeName in the claims, or first mount them in a pod of default-scheduler.",
            )
        return None

    def reach(self, pod: Pod) -> tuple[Affinity, ...]:
        """For a pod with no obstacle: from where each of its volumes can be mounted, or could be."""
        reaches = (self._reach(self.claims[pod.namespace, name]) for name in pod.claims)
        return tuple(affinity for affinity in reaches if affinity is not None)

    def unbound(self, pod: Pod) -> dict[str, Claim]:
        claims = ((name, self.claims.get((pod.namespace, name))) for name in pod.claims)
        return {name: claim for name, claim in claims if claim and not claim.volume}

    def candidates(self, claim: Claim) -> list[str]:
        """The volumes that an unbound claim could have, smallest first."""
        suitable = ((volume.gives.size, name) for name, volume in self.volumes.items() if volume.suits(claim))
        return [name for _, name in sorted(suitable)]

    def provisionable(self, claim: Claim) -> Affinity | None:
        """Where a volume could be made for an unbound claim."""
        late = self.late_classes[claim.storage_class]
        if late.driver not in self.metered:
            return late.reach
        spaces = (each for each in self.spaces.values() if each.storage_class == claim.storage_class)
        return both(late.reach, _either(each.reach for each in spaces if each.largest >= claim.wants.size))

    def attachments(self, pod: Pod) -> Counter[str]:
        """How many of its volumes each CSI driver must attach."""
        drivers: Counter[str] = Counter()
        for claim in filter(None, (self.claims.get((pod.namespace, name)) for name in set(pod.claims))):
            source = self.volumes.get(claim.volume) if claim.volume else self.late_classes.get(claim.storage_class)
            if source and source.driver:
                drivers[source.driver] += 1
        return drivers

    def replace_user(self, old: Pod | None, new: Pod | None) -> None:
        before, after = _uses(old), _uses(new)
        for key, pod in before.items():
            del self.users[key][pod.uid]
            if not self.users[key]:
                del self.users[key]
        for key, pod in after.items():
            self.users.setdefault(key, {})[pod.uid] = pod
        if any(self.claims[key].exclusive for key in before | after if key in self.claims):
            self._wake()

    def _wake(self) -> None:
        self._line.wake_awaiting(Change.STORAGE)

    def _reach(self, claim: Claim) -> Affinity | None:
        if claim.volume:
            return self.volumes[claim.volume].reach
        late = self.late_classes[claim.storage_class]
        reaches = [self.volumes[name].reach for name in self.candidates(claim)]
        if late.provisions:
            reaches.append(self.provisionable(claim))
        return _either(reaches)

    def _unusable(self, pod: Pod, name: str) -> Reason | None:
        mounts = f"Pod {pod.name} mounts the claim {name}"
        key = pod.namespace, name
        claim = self.claims.get(key)
        if claim is None:
            return Reason(Code.VOLUME, f"{mounts}, which does not exist.", "Create it, or correct the name.")
        if claim.terminating:
            return Reason(Code.VOLUME, f"{mounts}, which is being deleted.")
        if claim.exclusive:
            owner = min(self.users[key].values(), key=lambda user: (not user.node, user.created, user.name))
            if owner.uid != pod.uid:
                has = "uses it" if owner.node else "asked for it first"
                return Reason(Code.VOLUME, f"{mounts}, which is ReadWriteOncePod, and pod {owner.name} {has}.")
        if claim.volume:
            lost = claim.volume not in self.volumes
            return Reason(Code.VOLUME, f"{mounts}, whose volume {claim.volume} does not exist.") if lost else None

        late = self.late_classes.get(claim.storage_class)
        if late is None or any(volume.promised_to == key for volume in self.volumes.values()):
            return Reason(Code.VOLUME, f"{mounts}, which is not bound to a volume.")
        if claim.selected_node:
            message = f"{mounts}, whose volume has yet to be provisioned for node {claim.selected_node[:253]}."
            return Reason(Code.VOLUME, message, "The claim's events may say why.")
        if not late.provisions and not self.candidates(claim):
            return Reason(Code.VOLUME, f"{mounts}, which no free volume of the class {claim.storage_class} suits.")
        if self._reach(claim) == ():
            return Reason(
                Code.VOLUME, f"{mounts}, for which the class {claim.storage_class} has too little space left."
            )
        return None


def _either(reaches: Iterable[Affinity | None]) -> Affinity | None:
    listed = list(reaches)
    return None if None in listed else tuple(dict.fromkeys(term for reach in listed for term in reach or ()))


def _uses(pod: Pod | None) -> dict[tuple[str, str], Pod]:
    if pod is None or pod.finished or not (pod.node or pod.waits):
        return {}
    return {(pod.namespace, name): pod for name in pod.claims}
