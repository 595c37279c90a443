"""What all plots share in their looks: figures, colours, labels and legends."""

from collections.abc import Iterable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
DATA_GREY = "#C8C8C8"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a caller's $ or \ is text, not a formula
# A legend that hides nothing.
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def new_figure(size: tuple[float, float]) -> Figure:
    from matplotlib import pyplot  # only now, as it chooses a backend

    return pyplot.figure(figsize=size, layout="constrained")


def axes_for(ax: Axes | None, size: tuple[float, float] = (7, 4.2)) -> Axes:
    if ax is not None and not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    return new_figure(size).add_subplot() if ax is None else ax


def name_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)


def whole_ticks() -> MaxNLocator:
    return MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)


def shortened(text: object, most: int) -> str:
    """On one line, and cut in the middle, as similar names tend to differ at their ends."""
    line = " ".join(str(text).split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[-((most - 1) // 2) :]}"


def add_legend(ax: Axes, entries: Iterable[tuple[Any, str]], **options: Any) -> None:
    """Add (handle, label) pairs to those that the axes' legend has already."""
    old = ax.get_legend()
    labels = {} if old is None else dict(zip(old.legend_handles, (t.get_text() for t in old.texts), strict=False))
    labels.update(entries)
    # The labels go in afterwards, as matplotlib drops those that start with an underscore.
    legend = ax.legend(list(labels), [""] * len(labels), fontsize="small", **options)  # type: ignore[arg-type]
    for text, label in zip(legend.texts, labels.values(), strict=True):
        text.set(text=label, **LITERAL)


def with_notes(label: str, total: int, counts: dict[str, int]) -> str:
    """A line such as "2% missing" for each count, as a plot must own up to what it leaves out."""
    notes = [f"{percent(n / total)} {what}" for what, n in counts.items() if n]
    return "\n".join([label, *notes])


def component_label(number: int, weight: float) -> str:
    return f"component {number} ({percent(weight)})"


def percent(share: float) -> str:
    """Only the impossible reads 0%, and only the certain 100%."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-15 else f"{100 * share:.1f}%".replace(".0%", "%")
