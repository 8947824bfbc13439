"""From a template and displays to a page that needs no network."""

import base64
import io
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from marginwise import __version__
from marginwise.plots.base import Display
from marginwise.support.text import counted, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Around a picture, in inches.
_MARGIN = 0.06
#: With a fixed place for titles, Matplotlib does not measure an axis again to keep them clear of it.
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "marginwise",
    "text.usetex": False,
    "axes.titley": 1.0,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": "standard",
}


def _fit_to_figure(ax: "Axes", size: tuple[float, float]) -> None:
    """Leave just the room that its labels need. A layout engine would measure them several times over."""
    from matplotlib.ticker import FixedLocator
    from matplotlib.transforms import Bbox

    ax.yaxis.set_major_locator(FixedLocator(ax.get_yticks().tolist()))  # A taller axis could get wider labels.
    inner, outer = ax.get_position(), ax.get_tightbbox(for_layout_only=True)
    assert outer is not None
    beyond = outer.get_points() / ax.figure.bbox.size - inner.get_points()
    margin = _MARGIN / np.array(size)
    corners = np.array([margin, 1 - margin]) - beyond
    # However long the labels are, the axes keep a part of the picture.
    ax.set_position(Bbox([np.minimum(corners[0], 0.55), np.maximum(corners[1], 0.7)]))


def picture(display: Display) -> str:
    """An SVG as a data address. In an ``img`` element it can run no script."""
    from matplotlib import rc_context
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    drawing = io.BytesIO()
    # The browser sets the text, so it does not matter that Matplotlib's font lacks some scripts.
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = FigureCanvasAgg(Figure(display.size)).figure
        _fit_to_figure(display.plot(figure.add_axes((0.15, 0.15, 0.8, 0.75))).ax_, display.size)
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()


def render(template: str, **values: object) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("marginwise.report", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(counted=counted)
    return printable(environment.get_template(template).render(version=__version__, **values))
