"""Line plots, as SVG that needs no script or stylesheet."""

import math
from collections.abc import Iterator, Sequence
from html import escape

COLOURS = ("#2a6fdb", "#e07b00", "#1a9c6b", "#c23b8e", "#7a5cd6", "#8a8a8a", "#b3a100")

_WIDTH, _HEIGHT = 520, 260
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 500, 12, 216

Line = Sequence[tuple[float, float]]


def plot(lines: Sequence[Line], *, title: str, across: str, unit: str = "") -> str:
    """Both axes start at 0. `unit` follows each number on the upright one."""
    xs = _ticks(max((x for line in lines for x, _ in line), default=0))
    ys = _ticks(max((y for line in lines for _, y in line), default=0))

    def right(x: float) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * x / xs[-1]:.1f}"

    def down(y: float) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * y / ys[-1]:.1f}"

    def parts() -> Iterator[str]:
        for y in ys:
            yield f'<path d="M{_LEFT} {down(y)}H{_RIGHT}" stroke="currentColor" opacity="0.15"/>'
            yield f'<text x="{_LEFT - 8}" y="{down(y)}" dy="4" text-anchor="end">{y:,g}{unit}</text>'
        for x in xs:
            yield f'<text x="{right(x)}" y="{_BOTTOM + 18}" text-anchor="middle">{x:,g}</text>'
        yield f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_HEIGHT - 6}" text-anchor="middle">{escape(across)}</text>'
        for index, line in reversed(list(enumerate(lines))):  # The first lies on top.
            points = " ".join(f"{right(x)},{down(y)}" for x, y in line)
            yield f'<polyline points="{points}" fill="none" stroke="{colour(index)}" stroke-width="1.6"/>'

    frame = f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-size="12" fill="currentColor" role="img"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {frame}><title>{escape(title)}</title>{"".join(parts())}</svg>'


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _ticks(most: float) -> list[float]:
    """Round numbers from 0, of which the last is no less than `most`."""
    most = float(f"{most:.6g}") or 1
    power = 10.0 ** math.floor(math.log10(most / 6))
    step = next(each * power for each in (1, 2, 5, 10) if each * power * 6 >= most)
    return [index * step for index in range(math.ceil(most / step) + 1)]
