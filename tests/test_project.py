import re
from pathlib import Path

import chart
import pytest

ROOT = Path(__file__).parents[1]
ORDER = "_core < special < stats < regression, cluster < mixture, markov, bayesnet < hmm, mcmc < _files, plot"
RANKS = {area: rank for rank, layer in enumerate(ORDER.split(" < ")) for area in layer.split(", ")}
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if EXAMPLE.search(page.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.usefixtures("figures")
def test_the_examples_in_the_docs_run(page):
    exec(compile("\n".join(EXAMPLE.findall(page.read_text())), page.name, "exec"), {})


@pytest.mark.parametrize("area", [path.parent.name for path in sorted(ROOT.glob("src/probkern/*/__init__.py"))])
def test_imports_point_one_way(area):
    paths = (ROOT / "src/probkern" / area).rglob("*")
    text = "\n".join(path.read_text() for path in paths if path.suffix in {".py", ".pyi", ".pyx", ".pxd"})
    imported = set(re.findall(r"(?:from|import|import_module\(f?\W) ?probkern\.(\w+)", text))
    imported |= set(re.findall(r"\w+", " ".join(re.findall(r"from probkern import (.*)", text)))) & RANKS.keys()
    assert {other for other in imported - {area} if RANKS[other] >= RANKS[area]} == set()


def test_the_chart_has_the_readmes_figures():
    drawn = re.findall(r">([\d.]+ x .+?)</text>", chart.CHART.read_text())
    assert drawn and drawn == chart.notes(), "Run python benchmarks/chart.py."
