import posixpath
from urllib.parse import unquote, urlsplit

import pytest
from support.manual import PAGES, ROOT, anchors, links


def targets(page):
    """Each relative link as a path from the root, and its anchor."""
    for link in map(urlsplit, links(page)):
        if not link.scheme:
            path = posixpath.join(posixpath.dirname(page), unquote(link.path))
            yield posixpath.normpath(path) if link.path else page, link.fragment


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in targets(page):
        assert (ROOT / path).exists(), f"{page} links to {path}"
        assert not anchor or anchor in anchors(path), f"{page} links to {path}#{anchor}"


def test_the_readme_or_the_list_of_studies_links_to_every_page():
    linked = {path for page in ("README.md", "docs/studies/README.md") for path, _ in targets(page)}
    assert set(PAGES) - linked == {"README.md"}


def test_every_picture_and_example_file_is_on_a_page():
    linked = {path for page in PAGES for path, _ in targets(page)}
    files = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/[!.]*.*")}
    assert files <= linked
