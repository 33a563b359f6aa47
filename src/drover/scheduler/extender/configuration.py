"""What kube-scheduler must be told in order to call the extender."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import yaml

from drover.errors import InvalidInput
from drover.objects.meta import Json
from drover.objects.spellings import DIALECTS, MODEL, is_advertised, spelling

PORT = 39999
PATH = "/gpushare-scheduler"
LOOPBACK = "127.0.0.1"
CERTIFICATE_FILE, KEY_FILE = "tls.crt", "tls.key"  # As in a Secret of the type kubernetes.io/tls.
SERVER_NAME = "drover-extender"  # In the certificate, so that one serves at any address.

_WEIGHT = 3  # Its best node then outscores the emptiest, but not one that the pod's own affinity prefers.

# kube-scheduler takes no patterns, so the names that are made by rule must be spelt out.
_MODELS = """k40 k40-12g p4 p4-8g p40 p40-24g p100 p100-12g p100-16g v100 v100-16g v100-32g t4 t4-16g a10 a10-24g a30
a30-24g a100 a100-40g a100-80g a800 a800-80g h100 h100-80g h800 h800-80g l4 l4-24g l40s l40s-48g"""
_SLICES = "1g.5gb 2g.10gb 3g.20gb 4g.20gb 7g.40gb 1g.10gb 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb"
_CHIPS = "Ascend910 Ascend310 Ascend310P npu"


class Endpoint(NamedTuple):
    address: str = LOOPBACK
    port: int = PORT
    path: str = PATH
    tls_folder: Path | None = None

    @property
    def url(self) -> str:
        host = LOOPBACK if self.address in ("0.0.0.0", "::") else self.address
        return (
            f"{'https' if self.tls_folder else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}{self.path}"
        )


def usual_names(models: Collection[str] = ()) -> set[str]:
    """Every name of a card that Drover knows of beforehand: for those models, or for all the common ones."""
    known = _MODELS.split()
    chosen = [*models, *(each for each in known for model in models if _is_kin(each, model))] if models else known
    patterns = [name for dialect in DIALECTS for name in dialect.names.values()]
    names = {pattern.replace(MODEL, model.replace("-", "_")) for pattern in patterns for model in chosen}
    return names | {f"nvidia.com/mig-{each}" for each in _SLICES.split()} | {f"huawei.com/{c}" for c in _CHIPS.split()}


def checked_names(names: Collection[str]) -> Collection[str]:
    for name in names:
        if spelling(name) is None:
            hint = "Take the name from `kubectl describe node`, such as nvidia.com/mig-1g.18gb."
            raise InvalidInput(f"{name[:80]!r} is not a resource of cards that Drover knows.", hint)
    return names


def unmanaged(offered: Iterable[str], managed: Collection[str]) -> list[str]:
    return sorted(name for name in offered if managed and spelling(name) and name not in managed)


def scheduler_configuration(endpoint: Endpoint, names: Iterable[str]) -> Json:
    extender = {
        "urlPrefix": endpoint.url,
        **(_mutual_tls(endpoint.tls_folder) if endpoint.tls_folder else {}),
        "filterVerb": "filter",
        "prioritizeVerb": "prioritize",
        "preemptVerb": "preempt",
        "bindVerb": "bind",
        "weight": _WEIGHT,
        "nodeCacheCapable": True,
        "ignorable": False,
        "httpTimeout": "30s",
        "managedResources": [{"name": name, "ignoredByScheduler": not is_advertised(name)} for name in sorted(names)],
    }
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "extenders": [extender],
    }


def as_yaml(configuration: Json) -> str:
    return yaml.safe_dump(configuration, sort_keys=False, default_flow_style=None, width=120)


def _mutual_tls(folder: Path) -> Json:
    certificate, key = str(folder / CERTIFICATE_FILE), str(folder / KEY_FILE)
    files = {"caFile": certificate, "certFile": certificate, "keyFile": key}
    return {"enableHTTPS": True, "tlsConfig": {"serverName": SERVER_NAME, **files}}


def _is_kin(known: str, model: str) -> bool:
    """A card answers to its model both with its size and without."""
    return known.startswith(f"{model}-") or model.startswith(f"{known}-")
