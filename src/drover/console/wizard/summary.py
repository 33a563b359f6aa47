"""What stands beside the form: whether the job would start, and the job as text."""

from collections.abc import Sequence
from datetime import UTC, datetime

import htpy as h

from drover.console.markup import action, empty, panel, problem, state
from drover.console.wizard.views import Views
from drover.errors import DroverError
from drover.model.outlook import Verdict
from drover.sdk import Forecast
from drover.sdk.words import span

TITLES = {"yaml": "YAML", "command": "Command", "python": "Python"}
_VERDICTS = {
    Verdict.NOW: "It would start now",
    Verdict.STARTED: "It would start now",
    Verdict.LATER: "It would start later",
    Verdict.NEVER: "It would never start",
    Verdict.UNKNOWN: "It would be accepted",
}


def verdict(answer: Forecast | DroverError | None, lacking: Sequence[h.Node]) -> h.Element:
    """`lacking` has a button for each step that is not complete."""
    title = "Would it start?"
    if lacking:
        return panel(
            title, h.p(".muted")["The scheduler is asked once these are complete:"], h.div(".toolbar")[lacking]
        )
    if answer is None:
        return panel(title, h.p(".muted")["Asking the scheduler…"])
    if isinstance(answer, DroverError):
        return panel(title, problem(answer))
    nodes = sorted({spot.node for spot in answer.spots})
    where = f", on {', '.join(nodes)}" if 0 < len(nodes) <= 3 else f", on {len(nodes)} nodes" if nodes else ""
    sentences = [
        "" if answer.verdict is Verdict.NOW else answer.message,
        answer.remedy,
        answer.place and f"Its place in line would be {answer.place}.",
        answer.place and _estimate(answer),
        answer.preempts and f"It would preempt {', '.join(each.name or 'another job' for each in answer.preempts)}.",
    ]
    return panel(
        title,
        h.p[h.strong[_VERDICTS[answer.verdict]], answer.queue and f" in queue {answer.queue}", where, "."],
        [h.p(".muted")[str(each)] for each in sentences if each],
        [h.div(".notice.warn")[each] for each in answer.warnings],
        aside=state(answer.verdict),
    )


def as_text(shown: Views | None, which: str) -> h.Element:
    tabs = [
        h.button(type="button", data_action="view", data_value=key, aria_pressed=str(key == which).lower())[title]
        for key, title in TITLES.items()
    ]
    if shown is None:
        body = empty("Nothing to show yet", "The job appears once the form is complete.", sign="code")
    else:
        body = h.pre(".code", tabindex=0, role="region", aria_label=f"The job as {TITLES[which]}")[
            getattr(shown, which)
        ]
    return h.section(".panel.shown")[
        h.header[h.div(".segments")[tabs], shown and action("Copy", "copy", style="small")], body
    ]


def _estimate(answer: Forecast) -> str:
    if answer.start is None:
        return answer.basis
    now = datetime.now(UTC)
    when = f"in {span(now, answer.start)}" if answer.start > now else "any moment now"
    return f"Estimated start: {when}. {answer.basis}".rstrip()
