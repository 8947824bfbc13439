"""From a template and displays to a page that needs no network."""

import base64
import io
import warnings

from marginwise import __version__
from marginwise.plots.base import Display
from marginwise.support.text import counted, printable


def picture(display: Display) -> str:
    """An SVG as a data address. In an ``img`` element it can run no script."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    drawing = io.BytesIO()
    # The browser sets the text, so it does not matter that Matplotlib's font lacks some scripts.
    with (
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "marginwise", "text.usetex": False}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(display.size, layout="constrained")
        display.plot(figure.subplots())
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()


def render(template: str, **values: object) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("marginwise.report", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(counted=counted)
    return printable(environment.get_template(template).render(version=__version__, **values))
