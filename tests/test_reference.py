import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(DOCS / "make_reference.py"))["Reference"]()


def test_the_reference_is_current(reference):
    written = {page.name: page.read_text(encoding="utf-8") for page in DOCS.glob("reference/*.md")}
    assert written == reference.pages(), "Run python docs/make_reference.py."


def test_every_public_callable_has_a_docstring(reference):
    assert not reference.undocumented()


def test_no_default_prints_differently_from_one_version_or_run_to_the_next(reference):
    text = "".join(reference.pages().values())
    assert not [mark for mark in ("=<", "=np.", "=array(", "=frozenset(") if mark in text]
