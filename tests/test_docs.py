"""The docs say what the product does."""

import re
from pathlib import Path

import pytest

from docs.generate import PAGE, page
from spancost.core import names

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_libraries_page_is_current():
    assert PAGE.read_text("utf-8") == page(), "run make docs"


def test_every_attribute_is_documented():
    text = (ROOT / "docs" / "attributes.md").read_text("utf-8")
    assert [key for key in names.WRITTEN if f".{key.rpartition('.')[2]}`" not in text] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", path.read_text("utf-8")):
        assert (path.parent / target).exists()
        text = (path.parent / target).read_text("utf-8") if anchor else ""
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]
