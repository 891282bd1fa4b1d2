"""Links, anchors and the paths that the manual names."""

import re

import pytest
from pages import INLINE, PAGES, prose

from harness import ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def targets(page):
    found = re.findall(r"\]\(([^)]+)\)", re.sub(INLINE, "code", prose(page)))
    return [target for target in found if "://" not in target]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, target):
    path, _, anchor = target.partition("#")
    file = page.parent / path if path else page
    return file.exists() and (not anchor or anchor in anchors(file))


@each_page
def test_links_resolve(page):
    assert [target for target in targets(page) if not resolves(page, target)] == []


@each_page
def test_paths_in_the_repository_exist(page):
    folders = "app|cmake|docs|inputs|io|kernels|postprocess|solvers|tests"
    paths = re.findall(rf"[` ]((?:{folders})/[\w./-]*)", page.read_text())
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_a_link_leads_to_every_page_and_picture():
    linked = {
        (page.parent / t.partition("#")[0]).resolve() for page in PAGES for t in targets(page)
    }
    assert {path for path in ROOT.glob("docs/**/*") if path.is_file()} - linked == set()
