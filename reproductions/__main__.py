"""Write the papers' tables and figures, with their values beside ours. Every run gives the same output."""

import argparse
from pathlib import Path

from reproductions import counterexamples, digits, rates, ring
from reproductions.page import Page

INTRODUCTION = """\
`python -m reproductions DATA docs` writes this page. It covers Tarigan, *Fast rates of convergence for adaptive
classification* (ETH Zurich, 2008), and Arlot and Bartlett, *Margin-adaptive model selection in statistical
learning* (2008). Nothing was tuned towards a printed number."""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder with usps_train.csv.gz and usps_test.csv.gz")
parser.add_argument("output", type=Path, help="the folder for reproductions.md and its pictures")
options = parser.parse_args()

page = Page(options.output)
page.text("# The papers, reproduced", INTRODUCTION)
ring.write(page)
digits.write(page, options.data)
rates.write(page)
counterexamples.write(page)
page.save()
