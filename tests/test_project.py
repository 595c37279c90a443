import re
from pathlib import Path

import chart
import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    "_core",
    "special",
    "stats",
    "regression",
    "cluster",
    "mixture",
    "markov",
    "bayesnet",
    "hmm",
    "mcmc",
    "_files",
    "plot",
]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if EXAMPLE.search(page.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.usefixtures("figures")
def test_the_examples_in_the_docs_run(page):
    exec(compile("\n".join(EXAMPLE.findall(page.read_text())), page.name, "exec"), {})


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    sources = [path for path in (ROOT / "src/probkern" / layer).rglob("*") if path.suffix in {".py", ".pyx", ".pxd"}]
    imported = {area for path in sources for area in re.findall(r"from probkern\.(\w+)", path.read_text())}
    assert imported <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_the_chart_has_the_readmes_figures():
    drawn = re.findall(r">([\d.]+ x .+?)</text>", chart.CHART.read_text())
    assert drawn and drawn == chart.notes(), "Run python benchmarks/chart.py."
