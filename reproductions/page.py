"""A Markdown page with pictures, and reading a path at many budgets."""

from contextlib import contextmanager

import numpy as np
from matplotlib.figure import Figure

from benchmarks.harness import markdown_table


class Page:
    def __init__(self, folder):
        self.folder, self.parts = folder, []
        (folder / "img").mkdir(parents=True, exist_ok=True)

    def text(self, *paragraphs):
        self.parts += paragraphs

    def table(self, rows):
        self.parts.append(markdown_table(rows))

    @contextmanager
    def figure(self, name, caption, rows=1, columns=1):
        figure = Figure((3.7 * columns, 3.1 * rows), layout="constrained")
        yield figure.subplots(rows, columns, squeeze=False).ravel()
        figure.savefig(self.folder / "img" / f"{name}.png", dpi=90)
        self.parts.append(f"![{caption}](img/{name}.png)")

    def save(self):
        (self.folder / "reproductions.md").write_text("\n\n".join(self.parts) + "\n", encoding="utf-8")


def errors_at_budgets(path, budgets, X, y):
    """The error of an exact path at each budget. Scores are linear between joints."""
    position = np.interp(budgets, path.budgets, np.arange(len(path)))
    before = position.astype(int)
    after, part = np.minimum(before + 1, len(path) - 1), position % 1
    low, high = (X @ path.coefs[joints].T + path.intercepts[joints] for joints in (before, after))
    return np.mean(((1 - part) * low + part * high > 0) != (y[:, None] > 0), axis=0)
