"""The body of a notification: a Slack message, with the same facts as fields for other receivers. Pure."""

import html

import msgspec

from drover.model.notices import Notice, Occasion
from drover.objects.meta import Meta, timestamp
from drover.objects.terms import SUBMITTER_ANNOTATION

VERSION = 1
_LONGEST_TEXT = 2900  # Slack refuses a block of over 3,000 characters.
_WHAT: dict[str, str] = {
    Occasion.START: "has started",
    Occasion.END: "has succeeded",
    Occasion.FAILURE: "has failed",
    Occasion.STALL: "has stalled",
    Occasion.PREEMPTION: "had to give up its place",
    Occasion.DRAIN: "will be moved",
    Occasion.RESTART: "has lost a replica, and goes on",
}
_UNSEEN = "\N{ZERO WIDTH SPACE}"


def write_letter(kind: str, job: Meta, notice: Notice) -> bytes:
    submitter = job.annotations.get(SUBMITTER_ANNOTATION, "")
    whose, reason = f" of {submitter}" if submitter else "", f" ({notice.reason})" if notice.reason else ""
    what = _WHAT.get(notice.occasion, notice.occasion)
    text = _inert(f"{kind} {job.namespace}/{job.name}{whose} {what}{reason}. {notice.message}")
    facts = {
        "version": VERSION,
        "id": f"{job.uid}/{notice.number}",
        "event": notice.occasion,
        "at": timestamp(notice.at),
        "kind": kind,
        "namespace": job.namespace,
        "name": job.name,
        "uid": job.uid,
        "submitter": submitter,
        "state": notice.state,
        "attempt": notice.attempt,
        "reason": notice.reason,
        "message": notice.message,
    }
    return msgspec.json.encode(
        {
            "text": text,
            "blocks": [{"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}],
            **dict.fromkeys(("mrkdwn", "unfurl_links", "unfurl_media"), False),
            "drover": facts,
        }
    )


def _inert(text: str) -> str:
    """Slack's links and mentions are in angle brackets. Its imitators also act on a bare `@all` and on `[a](b)`."""
    line = "".join(each for each in " ".join(text.split()) if each.isprintable())
    return html.escape(line, quote=False).replace("@", f"@{_UNSEEN}").replace("](", f"]{_UNSEEN}(")[:_LONGEST_TEXT]
