"""The variables by which a vendor's container runtime adds cards to a container, whatever it has asked for.

The chart's card-guard.yaml refuses what `guard` would have changed.
"""

import re

from drover.objects.meta import Json
from drover.objects.spellings import spelling

NVIDIA, ASCEND = "NVIDIA_VISIBLE_DEVICES", "ASCEND_VISIBLE_DEVICES"

_BLANKS = {NVIDIA: "void", ASCEND: ""}  # Older releases of Huawei's runtime fail on any word.
_HARMLESS = ("", "void", "none")
# As Huawei's samples have it. Only a scheduler or the agent can write that annotation.
_GRANTED_CHIPS = re.compile(r"metadata\.annotations\['huawei\.com/Ascend[0-9A-Za-z]+'\]")


def guard(container: Json, *, strict: bool) -> None:
    """Drops the variables that name cards, and blanks those that the image or `envFrom` might set.

    One that asks for a vendor's cards gets that variable from the device plugin, which wins over the image but not
    over `envFrom`. Only `strict` blanks it then, since a vendor's own plugin has no other way to hand cards over.
    """
    if container.get("securityContext", {}).get("privileged"):
        return
    env = [each for each in container.get("env", ()) if not _names_cards(each)]
    settled = {each["name"] for each in env}
    if not (strict and container.get("envFrom")):
        settled |= _set_by_plugins(container)
    container["env"] = env + [{"name": name, "value": blank} for name, blank in _BLANKS.items() if name not in settled]


def _names_cards(variable: Json) -> bool:
    if variable["name"] not in _BLANKS:
        return False
    match variable:
        case {"valueFrom": {"fieldRef": {"fieldPath": str(path)}}} if variable["name"] == ASCEND:
            return not _GRANTED_CHIPS.fullmatch(path)
        case _:
            return "valueFrom" in variable or variable.get("value", "") not in _HARMLESS


def _set_by_plugins(container: Json) -> set[str]:
    limits = container.get("resources", {}).get("limits", {})
    asked = (name for name, amount in limits.items() if spelling(name) and str(amount) != "0")
    return {ASCEND if name.startswith("huawei.com/") else NVIDIA for name in asked}
