"""A regression's sketch as a picture, for a notebook or a PNG or SVG file."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from unjoin.errors import UnjoinError, import_extra
from unjoin.regression.scoring.plots import PlotSeries, Sketch
from unjoin.text import printable

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999933")
_MARKERS = "o^sDvP*X"
_STYLE = {
    "text.parse_math": False,  # a $ in a name is only a $
    "svg.hashsalt": "unjoin",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_CROWD = 300


@dataclass(frozen=True, repr=False)
class Plot:
    title: str
    figure: Any
    """Matplotlib's."""

    def __repr__(self) -> str:
        return f"<Plot: {printable(self.title)}>"

    def _repr_png_(self) -> bytes:
        return self._encoded("png")

    def save(self, path: str | PathLike[str]) -> Path:
        require_drawable(path := Path(path))
        path.write_bytes(self._encoded(path.suffix[1:].lower()))
        return path

    def _encoded(self, kind: str) -> bytes:
        with _styled():
            self.figure.savefig(picture := io.BytesIO(), format=kind, metadata={"Date": None})
        return picture.getvalue()


def require_drawable(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".png", ".svg"):
        raise UnjoinError(f"cannot tell what kind of picture {path} is; name it *.png or *.svg")
    if path and not path.parent.is_dir():
        raise UnjoinError(f"the folder {path.parent} does not exist; create it, or write elsewhere")
    import_extra("matplotlib", "plot", "regress plot")


@contextmanager
def _styled() -> Iterator[None]:
    import matplotlib

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def draw(sketch: Sketch) -> Plot:
    from matplotlib.collections import PathCollection
    from matplotlib.figure import Figure

    with _styled():
        figure = Figure(figsize=(7.5, 5.2), dpi=130, layout="constrained")
        axes = figure.subplots()
        is_crowded = sum(len(series.x) for series in sketch.series if series.style == "points") > _CROWD
        drawn = [(_add(axes, series, is_crowded), _text(series.label)) for series in sketch.series]
        axes.set(title=_text(sketch.title), xlabel=_text(sketch.x_label), ylabel=_text(sketch.y_label))
        axes.locator_params("x", integer=sketch.whole_x)
        axes.grid(color="#EEEEEE")
        axes.set_axisbelow(True)
        if labelled := [pair for pair in drawn if pair[1]]:
            handles, labels = zip(*labelled, strict=True)
            columns = max(1, min(4, 90 // (max(map(len, labels)) + 8)))
            legend = figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
            for marker in (handle for handle in legend.legend_handles if isinstance(handle, PathCollection)):
                marker.set(sizes=[36], alpha=0.9)  # a crowd's points are too faint to tell apart alone
    return Plot(sketch.title, figure)


def _add(axes: Any, series: PlotSeries, is_crowded: bool) -> Any:
    """Draw one series, and return what stands for it in the legend."""
    number = (series.colour or 0) % len(_COLOURS)
    colour = "#444444" if series.colour is None else _COLOURS[number]
    size, opacity = (10, 0.5) if is_crowded else (36, 0.9)
    if series.style == "points":
        return axes.scatter(series.x, series.y, size, colour, marker=_MARKERS[number], alpha=opacity, linewidths=0)
    if series.style == "rings":
        return axes.scatter(series.x, series.y, 4 * size, facecolors="none", edgecolors="#CC0000", alpha=opacity)
    if series.style == "guide":
        return axes.plot(series.x, series.y, color="#888888", linestyle="--", linewidth=1)[0]
    if series.style == "contour":
        axes.contour(series.x, series.y, series.heights, levels=[0], colors=[colour], linewidths=2)
        return axes.plot([], [], color=colour, linewidth=2)[0]
    return axes.plot(series.x, series.y, color=colour, linewidth=2)[0]


def _text(text: str) -> str:
    return textwrap.fill(printable(text), 70, max_lines=2, placeholder="...")
