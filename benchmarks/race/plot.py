"""Pods bound against time, as an SVG."""

import math
from collections.abc import Mapping

from benchmarks.race.heats import WAITING, Heat

_COLOURS = ("#777777", "#d55e00", "#0072b2")
_LEFT, _TOP, _WIDTH, _HEIGHT = 56, 28, 560, 220


def draw(heats: Mapping[str, Heat]) -> str:
    step = math.ceil(max(heat.bound_after[-1] for heat in heats.values()) / 6)

    def point(seconds: float, pods: float) -> tuple[int, int]:
        return round(_LEFT + _WIDTH * seconds / (6 * step)), round(_TOP + _HEIGHT * (1 - pods / WAITING))

    parts = [_text(8, 16, "Pods bound", "start"), _text(_LEFT + _WIDTH // 2, _TOP + _HEIGHT + 36, "Seconds", "middle")]
    for pods in range(0, WAITING + 1, WAITING // 4):
        x, y = point(0, pods)
        parts += [f'<path d="M{x} {y}h{_WIDTH}" stroke="#dddddd"/>', _text(x - 8, y + 4, f"{pods:,}", "end")]
    for seconds in range(0, 6 * step + 1, step):
        x, y = point(seconds, 0)
        parts.append(_text(x, y + 18, str(seconds), "middle"))
    for number, ((label, heat), colour) in enumerate(zip(heats.items(), _COLOURS, strict=False)):
        marks = [point(heat.bound_after[pods - 1], pods) for pods in range(100, WAITING + 1, 100)]
        line = " ".join(f"{x},{y}" for x, y in (point(0, 0), *marks))
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        legend = f"{label}: {heat.rate:,.0f} a second"
        parts.append(_text(_LEFT + _WIDTH, _TOP + _HEIGHT - 42 + 16 * number, legend, "end", colour))
    head = '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="296" font-family="sans-serif" font-size="12">'
    return "\n".join((head, '<rect width="640" height="296" fill="white"/>', *parts, "</svg>\n"))


def _text(x: int, y: int, text: str, anchor: str, colour: str = "#222222") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{text}</text>'
