"""The names that Kubernetes takes."""

import re

LONGEST_LABEL = 63
LONGEST_NAME = 253

_PART = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NAME = re.compile(rf"{_PART}(\.{_PART})*")
DNS_LABEL_HINT = "Use at most 63 lower-case letters, digits and -, and start and end with a letter or digit."


def is_object_name(name: str, most: int = LONGEST_NAME) -> bool:
    """As most kinds of object may have: DNS labels, joined by dots."""
    return len(name) <= most and bool(_NAME.fullmatch(name))


def is_dns_label(name: str) -> bool:
    """As a namespace or a container must have."""
    return "." not in name and is_object_name(name, LONGEST_LABEL)
