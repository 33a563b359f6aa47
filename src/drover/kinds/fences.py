"""Keeps the pods that a lost node may still be running from meeting those of a later attempt.

They know their peers by names that the new pods take over. So after such a loss the peers meet on another port, with
another key, or under another ID. A job's `fence` is the last earlier attempt that lost a node, or 0.
"""

import re

import msgspec

from drover.kinds import names
from drover.model.job import Job

_STEP, _STEPS = 11, 64  # Some frameworks also take the next few ports.
_LAST_PORT = 65535


def port(job: Job[object], usual: int) -> int:
    """A port that a template spells out, in a command or a probe, stays: something there counts on it."""
    if not job.fence:
        return usual
    shift = _STEP * (1 + (job.fence - 1) % _STEPS)
    moved = usual + shift if usual + shift <= _LAST_PORT else usual - shift
    templates = msgspec.json.encode([role.template for role in job.roles.values()]).decode()
    return usual if re.search(rf'(?<!"containerPort":)\b{usual}\b|\b{moved}\b', templates) else moved


def name(job: Job[object], usual: str) -> str:
    return f"{usual}-{job.fence}" if job.fence else usual


def ssh_secret(job: Job[object]) -> str:
    return names.object_name(job.name, name(job, "ssh"))
