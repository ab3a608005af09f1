"""Stacked charts over time, as inline SVG."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from cranesched.simulate.replay_timeline import Series

_WIDTH, _HEIGHT, _LEFT, _TOP, _MARGIN = 1000, 200, 56, 18, 26
_TIME_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


class Band(NamedTuple):
    """One layer of a chart."""

    name: str
    colour: str
    values: Series


def stacked_chart(
    title: str, bands: Sequence[Band], *, span_s: float, top: float, capacity: float = 0
) -> str:
    """`top` is the highest value that the axis must show. A capacity is drawn as a dashed line."""
    top = max(top, capacity, 1)
    parts, below = [], np.zeros_like(bands[0].values)
    for value in _ticks(top):
        y = _HEIGHT * (1 - value / top)
        parts.append(f'<path class="grid" d="M0 {y:.1f}H{_WIDTH}"/>')
        parts.append(f'<text x="-8" y="{y + 4:.1f}" text-anchor="end">{value:,.10g}</text>')
    for name, colour, values in bands:
        outline = _outline(below, below := below + values, top)
        parts.append(f'<path fill="{colour}" d="{outline}"><title>{escape(name)}</title></path>')
    unit, size_s = next((one for one in _TIME_UNITS if span_s >= 4 * one[1]), _TIME_UNITS[-1])
    for value in _ticks(span_s / size_s, most=10):
        x = _WIDTH * value * size_s / span_s
        parts.append(f'<path class="tick" d="M{x:.1f} {_HEIGHT}v5"/>')
        parts.append(f'<text x="{x:.1f}" y="{_HEIGHT + 19}" text-anchor="middle">{value:g}{unit}</text>')
    if capacity:
        y = _HEIGHT * (1 - capacity / top)
        parts.append(f'<path class="capacity" d="M0 {y:.1f}H{_WIDTH}"/>')
        parts.append(f'<text x="{_WIDTH}" y="{y - 5:.1f}" text-anchor="end">capacity {capacity:,.6g}</text>')
    box = f"{-_LEFT} {-_TOP} {_LEFT + _WIDTH + _MARGIN} {_TOP + _HEIGHT + _MARGIN}"
    svg = f'<svg role="img" aria-label="{escape(title)}" viewBox="{box}">{"".join(parts)}</svg>'
    return f"<figure><figcaption>{escape(title)}</figcaption>{svg}</figure>"


def small_chart(band: Band, *, top: float) -> str:
    """With no axes, to fill a table's cell."""
    outline = _outline(np.zeros_like(band.values), band.values, top or 1)
    return (
        f'<svg class="small" role="img" aria-label="{escape(band.name)}" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        f'preserveAspectRatio="none"><path fill="{band.colour}" d="{outline}"/></svg>'
    )


def _ticks(top: float, most: int = 5) -> list[float]:
    power = 10 ** math.floor(math.log10(top / most))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * most >= top)
    return [step * index for index in range(int(top / step + 1e-9) + 1)]


def _outline(below: Series, above: Series, top: float) -> str:
    """Along the upper edge, and back along the lower."""
    edges = np.linspace(0, _WIDTH, len(above) + 1).tolist()

    def steps(values: Series, starts: list[float], end: float) -> Iterator[str]:
        last = None
        for x, y in zip(starts, np.round(_HEIGHT * (1 - values / top), 1).tolist(), strict=True):
            if y != last:
                yield f"H{x:.5g}V{(last := y):g}"
        yield f"H{end:g}"

    there, back = steps(above, edges[:-1], _WIDTH), steps(below[::-1], edges[:0:-1], 0)
    return f"M0 {_HEIGHT}{''.join(there)}{''.join(back)}Z"
