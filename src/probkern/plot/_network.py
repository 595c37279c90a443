"""A Bayesian network, with a card of posterior probabilities for each variable."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch, Polygon, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from probkern._core.types import Floats
from probkern.bayesnet import BayesianNetwork
from probkern.bayesnet._evidence import Observations, numbers_of
from probkern.plot import _canvas as canvas
from probkern.plot._layout import Layout, layered

MOST_VARIABLES, MOST_STATES = 250, 6
# Lengths are in data units, which are points on a figure of our own.
FONT, LINE, PAD, GAP, LAYER_GAP, ARROW = 8, 12, 4, 12, 30, 6
LEAST_WIDTH, PERCENT_WIDTH = 76, 38
SLACK = 1.05  # for text that a renderer draws wider than its outline
MOST_INCHES = 50
UNOBSERVED, OBSERVED, EDGE_GREY = canvas.PALETTE[4], canvas.PALETTE[1], "#555555"


def network(
    net: BayesianNetwork,
    evidence: Mapping[str, Any] | None = None,
    *,
    variables: Iterable[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the network in layers, with each variable's exact posterior given `evidence`, which is as in `query`.

    Variables with evidence are orange and say so. `variables` picks some to draw, with the edges between them; the
    posteriors are still the whole network's. A new figure is as large as its text needs. In `ax`, the text is scaled.
    """
    if not isinstance(net, BayesianNetwork):
        raise TypeError(f"net must be a BayesianNetwork, not {type(net).__name__}.")
    model = net._inference.model
    shown = range(len(model.names)) if variables is None else numbers_of(model, variables)
    if not 1 <= len(shown) <= MOST_VARIABLES:
        raise ValueError(
            f"A picture holds from 1 to {MOST_VARIABLES} variables, not {len(shown)}. "
            "Choose some with variables=, such as one and its markov_blanket."
        )
    seen = Observations.of(model, evidence)
    marks = dict.fromkeys(seen.hard, "observed") | dict.fromkeys(seen.soft, "soft evidence")
    cards = [Card.of(net, model.names[v], evidence, marks.get(v, "")) for v in shown]
    place = {model.names[v]: i for i, v in enumerate(shown)}
    edges = [(place[parent], place[child]) for parent, child in net.edges if parent in place and child in place]
    scene = Scene(cards, layered([card.width for card in cards], edges, GAP))

    (left, right), (bottom, top) = scene.limits()
    inches = np.array([right - left, bottom - top]) / 72
    ax = canvas.axes_for(ax, tuple(inches * min(1, MOST_INCHES / inches.max()) + 0.1))
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    ax.set_axis_off()
    scene.draw(ax)
    return ax


class Label(Text):
    """Text whose size is in data units, so that it fits its card on any axes and at any zoom."""

    def draw(self, renderer: RendererBase) -> None:
        pixels = self.get_transform().get_matrix()[0, 0]  # per data unit
        room = pixels * (SLACK * _width(self.get_text(), weight=self.get_fontweight()) + PAD)
        # Small glyphs are rounded to whole pixels, which can widen a line.
        for shrink in (1, 0.9, 0.8, 0.7):
            self.set_fontsize(max(1, shrink * FONT * pixels / renderer.points_to_pixels(1.0)))
            if self.get_window_extent(renderer).width <= room:
                break
        super().draw(renderer)


def _write(ax: Axes, x: float, y: float, text: str, **style: Any) -> None:
    label = Label(
        x, y, text, size=FONT, color="black", va="center_baseline", in_layout=False, **style, **canvas.LITERAL
    )
    ax.add_artist(label)


def _width(text: str, **font: Any) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=FONT, **font), ismath=False)[0]


class Card(NamedTuple):
    name: str
    mark: str  # of evidence
    rows: list[tuple[str, float]]

    @classmethod
    def of(cls, net: BayesianNetwork, name: str, evidence: Mapping[str, Any] | None, mark: str) -> Card:
        """Of too many states, the likeliest are kept in their order, and the others share a row."""
        chances, states = net.query(name, evidence).values, net.states(name)
        n_kept = len(states) if len(states) <= MOST_STATES else MOST_STATES - 1
        kept, others = np.split(np.argsort(-chances, kind="stable"), [n_kept])
        rows = [(canvas.shortened(states[i], 18), float(chances[i])) for i in np.sort(kept)]
        rows += [(f"{len(others)} others", float(chances[others].sum()))] if len(others) else []
        return cls(name, mark, rows)

    @property
    def title(self) -> str:
        return canvas.shortened(self.name, 26)

    @property
    def width(self) -> float:
        widest = max(_width(state) for state, _ in self.rows) + PERCENT_WIDTH
        return max(LEAST_WIDTH, SLACK * max(widest, _width(self.title, weight="bold")) + 2 * PAD)

    @property
    def height(self) -> float:
        return LINE * (1 + bool(self.mark) + len(self.rows))

    def draw(self, ax: Axes, centre: float, top: float) -> None:
        width, tint = self.width, OBSERVED if self.mark else UNOBSERVED
        left, body = centre - width / 2, top + LINE * (1 + bool(self.mark))

        def box(y: float, share: float, height: float, linewidth: float = 0, **looks: Any) -> None:
            ax.add_artist(Rectangle((left, y), share * width, height, linewidth=linewidth, in_layout=False, **looks))

        box(top, 1, self.height, facecolor="white")
        box(top, 1, body - top, facecolor=tint if self.mark else "#E4E4E4")
        _write(ax, centre, top + LINE / 2, self.title, ha="center", weight="bold")
        if self.mark:
            _write(ax, centre, top + 1.4 * LINE, self.mark, ha="center", style="italic")
        for i, (state, chance) in enumerate(self.rows):
            y = body + i * LINE
            box(y + 1, chance, LINE - 2, facecolor=(tint, 0.6), gid=f"{self.name}={state}")
            _write(ax, left + PAD, y + LINE / 2, state)
            _write(ax, left + width - PAD, y + LINE / 2, canvas.percent(chance), ha="right")
        box(top, 1, self.height, fill=False, edgecolor="black", linewidth=1.4 if self.mark else 0.6, gid=self.name)


class Scene:
    """y runs downwards. Cards hang from the top of their layer, and edges bend only between layers."""

    def __init__(self, cards: list[Card], layout: Layout) -> None:
        self.cards, self.layer, self.x, self.routes = cards, *layout
        self.widths = np.array([card.width for card in cards])
        heights, slants = np.zeros((2, max(self.layer) + 1))
        np.maximum.at(heights, self.layer[: len(cards)], [card.height for card in cards])
        for route in self.routes:  # edges that run far sideways need more room to be told apart
            np.maximum.at(slants, [self.layer[v] for v in route[:-1]], np.abs(np.diff(self.x[route])))
        self.tops = np.append(0, (heights + LAYER_GAP + np.minimum(slants / 12, 3 * LAYER_GAP)).cumsum()[:-1])
        self.bottoms = self.tops + heights

    def limits(self) -> tuple[tuple[float, float], tuple[float, float]]:
        reach = np.pad(self.widths / 2, (0, len(self.x) - len(self.cards))) + PAD
        return ((self.x - reach).min(), (self.x + reach).max()), (self.bottoms[-1] + PAD, -PAD)

    def draw(self, ax: Axes) -> None:
        for route, start, end in zip(self.routes, self._ports(0, 1), self._ports(-1, -2), strict=True):
            self._draw_edge(ax, route, [start, *self.x[route[1:-1]], end])
        for v, card in enumerate(self.cards):
            card.draw(ax, self.x[v], self.tops[self.layer[v]])

    def _ports(self, end: int, neighbour: int) -> Floats:
        """Where each edge meets the card at that end: side by side, in the order of where they lead."""
        ports = np.empty(len(self.routes))
        for v, width in enumerate(self.widths):
            own = sorted((self.x[route[neighbour]], e) for e, route in enumerate(self.routes) if route[end] == v)
            ports[[e for _, e in own]] = self.x[v] + width * np.linspace(-0.5, 0.5, len(own) + 2)[1:-1]
        return ports

    def _draw_edge(self, ax: Axes, route: list[int], xs: list[float]) -> None:
        first = self.layer[route[0]]
        points, codes = [(xs[0], self.tops[first] + self.cards[route[0]].height)], [Path.MOVETO]
        for i in range(len(route) - 1):
            upper, lower = self.bottoms[first + i], self.tops[first + i + 1] - ARROW
            middle = (upper + lower) / 2
            points += [(xs[i], upper), (xs[i], middle), (xs[i + 1], middle), (xs[i + 1], lower)]
            codes += [Path.LINETO, *[Path.CURVE4] * 3]
        x, y = points[-1]
        ax.add_artist(PathPatch(Path(points, codes), fill=False, color=EDGE_GREY, linewidth=0.8, gid="edge"))
        ax.add_artist(Polygon([(x - 2.5, y), (x + 2.5, y), (x, y + ARROW)], color=EDGE_GREY, linewidth=0))
