"""Names for a job's children: upstream's wherever those are valid, and otherwise valid and stable ones."""

import hashlib

from drover.objects.names import LONGEST_LABEL, LONGEST_NAME, is_dns_label


def object_name(job: str, suffix: str) -> str:
    """For a pod, a ConfigMap and their like, whose names may be long and hold dots."""
    return _fit(job, f"-{suffix}", LONGEST_NAME)


def host_name(job: str, suffix: str = "") -> str:
    """For a Service or a host: a DNS label that starts with a letter."""
    tail = f"-{suffix}" if suffix else ""
    if job[:1].isalpha() and is_dns_label(job + tail):
        return job + tail
    stem = job.replace(".", "-") if job[:1].isalpha() else f"j{job.replace('.', '-')}"
    return _marked(stem, job, tail, LONGEST_LABEL)


def label_value(job: str) -> str:
    return _fit(job, "", LONGEST_LABEL)


def _fit(job: str, tail: str, most: int) -> str:
    return job + tail if len(job + tail) <= most else _marked(job, job, tail, most)


def _marked(stem: str, job: str, tail: str, most: int) -> str:
    """A digest of the whole name keeps `a.b` apart from `a-b`, and two long names apart from each other."""
    if len(tail) > most // 2:  # A task's own name can be too long.
        job, tail = job + tail, tail[-(most // 2) :]
    tail = f"-{hashlib.sha256(job.encode()).hexdigest()[:8]}{tail}"
    return stem[: most - len(tail)].rstrip(".-") + tail
