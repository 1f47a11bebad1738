"""A machine as a self-contained SVG: states on a ring, and an arrow for each legal transition."""

import cmath
import math
from collections.abc import Sequence
from html import escape

from ctxlab.fsm.parts import Rule, State

_HALF_HEIGHT = 18
_CHARACTER_WIDTH = 9
_LINE = "#52606d"


class Drawing(str):
    """SVG text that a notebook shows as a picture."""

    def _repr_svg_(self) -> str:
        return str(self)


def draw(states: Sequence[State], rules: Sequence[Rule], current: str | None = None) -> Drawing:
    # A point is a complex number. A name's width is guessed from its bytes, at most two columns a character.
    """Draw the states and their transitions, with the `current` state highlighted."""
    half_width = max(min(len(s.name.encode()), 2 * len(s.name)) for s in states) * _CHARACTER_WIDTH / 2 + 16
    radius = max(150.0, len(states) * (half_width + 25) / math.pi * 1.15)
    stretch = 1.5
    places = {}
    for number, state in enumerate(states):
        point = cmath.rect(radius, 2 * math.pi * number / len(states) - math.pi / 2)
        places[state.name] = complex(point.real * stretch, point.imag)
    shapes = []
    for state in states:
        for target in state.next:
            reasons = [rule.description for rule in rules if (rule.source, rule.target) == (state.name, target)]
            shapes.append(_arrow(places[state.name], places[target], half_width, list(dict.fromkeys(reasons))))
    shapes += [_box(s, places[s.name], half_width, first=s is states[0], current=s.name == current) for s in states]
    left, top = -radius * stretch - half_width - 70, -radius - 75
    width, height = -2 * left, max(place.imag for place in places.values()) + 60 - top
    return Drawing(
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="{left:.0f} {top:.0f} {width:.0f} {height:.0f}" font-family="sans-serif" text-anchor="middle">'
        '<title>Dialogue states</title><defs><marker id="ctxlab-arrow" viewBox="0 0 10 10" refX="9" refY="5" '
        f'markerWidth="7" markerHeight="7" orient="auto"><path d="M0 0L10 5L0 10z" fill="{_LINE}"/></marker></defs>'
        f'<rect x="{left:.0f}" y="{top:.0f}" width="100%" height="100%" fill="white"/>{"".join(shapes)}</svg>'
    )


def _box(state: State, at: complex, half_width: float, *, first: bool, current: bool) -> str:
    corner, fill = at - complex(half_width, _HALF_HEIGHT), "#ffd98e" if current else "#e3eefa"
    return (
        f'<g><title>{escape(state.marker)}</title><rect x="{corner.real:.0f}" y="{corner.imag:.0f}" '
        f'width="{2 * half_width:.0f}" height="{2 * _HALF_HEIGHT}" rx="10" fill="{fill}" '
        f'stroke="#1f4e79" stroke-width="{3 if first else 1}"/><text x="{at.real:.0f}" y="{at.imag + 5:.0f}" '
        f'font-size="13" font-weight="bold" fill="#102a43">{escape(state.name)}</text></g>'
    )


def _arrow(source: complex, target: complex, half_width: float, reasons: list[str]) -> str:
    """Each arrow bows to its own left, so a pair in opposite directions stays apart."""
    if source == target:
        start, bend, end = source - 15 - 19j, source - 75j, target + 15 - 19j
    else:
        bend = (source + target) / 2 - 40j * (target - source) / abs(target - source)
        start, end = _edge(source, bend, half_width), _edge(target, bend, half_width)
    middle = (start + 2 * bend + end) / 4
    label = reasons[0] if reasons else ""
    label = label if len(label) < 34 else f"{label[:32]}…"
    points = [f"{point.real:.0f} {point.imag:.0f}" for point in (start, bend, end)]
    return (
        f'<g><title>{escape("; ".join(reasons))}</title><path d="M{points[0]}Q{points[1]} {points[2]}" fill="none" '
        f'stroke="{_LINE}" stroke-width="1.4" marker-end="url(#ctxlab-arrow)"/><text x="{middle.real:.0f}" '
        f'y="{middle.imag + 4:.0f}" font-size="11" fill="#243b53" stroke="white" stroke-width="5" '
        f'paint-order="stroke">{escape(label)}</text></g>'
    )


def _edge(centre: complex, toward: complex, half_width: float) -> complex:
    """Where the line from a box's centre to a point leaves the box."""
    way = toward - centre
    return centre + way / max(abs(way.real) / (half_width + 3), abs(way.imag) / (_HALF_HEIGHT + 3))
