"""Reads the fault tables from Huawei's ConfigMaps, and keeps the node's two reports in theirs."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import NoReturn

from drover.agent.ascend import reports
from drover.agent.ascend.chips import SuperPod
from drover.agent.ascend.examiner import Examiner
from drover.agent.ascend.rules import CODES_FILE, CUSTOMIZATION_FILE, DEFAULT_RULES, ISOLATED, NODE_FILE, overridden
from drover.agent.vendor import Surroundings, View
from drover.errors import DroverError, InvalidInput, NotFound
from drover.kube.cache import Cache
from drover.kube.client import Client, Patch, Selection
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.model.cards import vendors_name
from drover.objects.configmaps import ConfigMap
from drover.objects.meta import Json, Meta
from drover.objects.resources import CONFIG_MAPS, NODES

_SYSTEM, _MINDX = "kube-system", "mindx-dl"
_TABLES = {
    (_SYSTEM, "mindx-dl-fault-config"): (CODES_FILE, CUSTOMIZATION_FILE),
    (_MINDX, "mindx-dl-node-fault-config"): (NODE_FILE,),
}
_MANAGED_BY = "app.kubernetes.io/managed-by"
_LABELS = {"mx-consumer-cim": "true", _MANAGED_BY: "drover"}
_PAUSE_SECONDS = 0.5  # After a write, so that a burst of pods makes few.
_RETRY_SECONDS = 5.0

log = Logger(__name__)


_OnChange = Callable[[ConfigMap | None, ConfigMap | None], None]


def _watch(client: Client, namespace: str, name: str, on_change: _OnChange) -> Cache[ConfigMap]:
    selection = Selection(namespace=namespace, fields=f"metadata.name={name}")
    return Cache(client, CONFIG_MAPS, selection, into=ConfigMap, on_change=on_change)


class Tables:
    def __init__(self, surroundings: Surroundings, examiner: Examiner) -> None:
        self._changes = surroundings.changes
        self._examiner = examiner
        self._events = Recorder(surroundings.client, "drover-agent")
        self._watches = [_watch(surroundings.client, *key, self._on_change) for key in _TABLES]
        self._rules = DEFAULT_RULES
        self._view = surroundings.view

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._events.run())
            for watch in self._watches:
                tasks.create_task(watch.run())
            for watch in self._watches:
                await watch.synced.wait()
            self._examiner.rules = self._rules

    def _on_change(self, old: ConfigMap | None, new: ConfigMap | None) -> None:
        changed = new or old
        assert changed is not None
        for file in _TABLES[changed.metadata.key]:
            try:
                self._rules = overridden(self._rules, file, new.data.get(file) if new else None)
            except InvalidInput as error:
                message = f"In ConfigMap {'/'.join(changed.metadata.key)}, {error.message} {error.hint}"
                log.warning("cannot read a fault table", why=message)
                self._events.record(NODES, self._view().node, "BadFaultTable", message, "Warning")
        if self._examiner.rules or all(watch.synced.is_set() for watch in self._watches):
            self._examiner.rules = self._rules
        self._changes.announce()


class Reporter:
    """Nothing in Drover places a pod by these reports, so it does no harm that they lag."""

    def __init__(
        self, surroundings: Surroundings, examiner: Examiner, node: str, super_pod: Callable[[], SuperPod | None]
    ) -> None:
        self._surroundings = surroundings
        self._examiner = examiner
        self._super_pod = super_pod
        self._devices = (_SYSTEM, f"mindx-dl-deviceinfo-{node}")
        self._node = (_MINDX, f"mindx-dl-nodeinfo-{node}")
        self._watch = _watch(surroundings.client, *self._devices, self._on_change)
        self._listed: tuple[dict[str, str], str] = ({}, "")  # The lists, and the report that has them.
        self._node_report: str | None = None

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch.run())
            await self._watch.synced.wait()
            await self._report_changes()

    def _on_change(self, old: ConfigMap | None, new: ConfigMap | None) -> None:
        """An administrator releases a chip by taking it off the list. What Huawei's plugin left on it stays held."""
        if new and old:
            self._examiner.orders.update(dict.fromkeys(_isolated(old) - _isolated(new), False))
        elif new and _MANAGED_BY not in new.metadata.labels:
            self._examiner.orders.update(dict.fromkeys(_isolated(new), True))
        self._surroundings.changes.announce()

    async def _report_changes(self) -> NoReturn:
        complaint = ""
        while True:
            change, view = self._surroundings.changes.next(), self._surroundings.view()
            try:
                if view.cards and any([await self._report_devices(view), await self._report_node(view)]):
                    await asyncio.sleep(_PAUSE_SECONDS)
            except DroverError as error:
                if error.message != complaint:
                    log.warning("cannot write Huawei's ConfigMaps", error=error.message)
                complaint = error.message
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                complaint = ""
                await change.wait()

    async def _report_devices(self, view: View) -> bool:
        devices = reports.device_list(view)
        if devices != self._listed[0]:
            self._listed = devices, reports.device_report(devices, int(time.time()), self._super_pod())
        # An order that the examiner has yet to obey must not be written away.
        orders = dict(self._examiner.orders)
        held = {*reports.isolated(view.faults), *orders} & {vendors_name(card.id) for card in view.cards}
        data = {
            reports.DEVICES_KEY: self._listed[1],
            ISOLATED: ",".join(sorted(c for c in held if orders.get(c, True))),
        }
        published = self._watch.get(self._devices[1], _SYSTEM)
        if published and data.items() <= published.data.items():
            return False
        await self._apply(self._devices, view.node, data)
        return True

    async def _report_node(self, view: View) -> bool:
        """It exists only while the server has an alarm."""
        alarms, rules = self._examiner.alarms, self._examiner.rules or DEFAULT_RULES
        report = reports.node_report(alarms, rules.node_levels) if alarms else ""
        if alarms is None or report == self._node_report:
            return False
        if report:
            await self._apply(self._node, view.node, {reports.NODE_KEY: report})
        else:
            with contextlib.suppress(NotFound):
                await self._surroundings.client.delete(CONFIG_MAPS, self._node[1], namespace=_MINDX)
        self._node_report = report
        return True

    async def _apply(self, key: tuple[str, str], node: Meta, data: Json) -> None:
        namespace, name = key
        owner = {"apiVersion": NODES.api_version, "kind": NODES.kind, "name": node.name, "uid": node.uid}
        metadata = {"name": name, "labels": _LABELS, "ownerReferences": [owner] if node.uid else []}
        body = {"apiVersion": "v1", "kind": CONFIG_MAPS.kind, "metadata": metadata, "data": data}
        await self._surroundings.client.patch(CONFIG_MAPS, name, body, namespace=namespace, how=Patch.APPLY)


def _isolated(report: ConfigMap) -> set[str]:
    return {name.strip() for name in report.data.get(ISOLATED, "").split(",")} - {""}
