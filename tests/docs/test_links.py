import re
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import MANUAL, ROOT, Page

PACKAGES = ("labquota", "simulations", "scheduler", "priors", "lab_adapters", "labquota_base")
FOLDERS = (*PACKAGES, "benchmarks", "deploy", "docs", "examples", "scripts", "tests")
OTHERS = [
    Page(path)
    for folder in FOLDERS
    for path in sorted((ROOT / folder).rglob("*.md"))
    if folder != "docs"
]


@cache
def anchors_of(path):
    return Page(path).anchors


def targets(page):
    for link in map(urlsplit, page.links):
        if not link.scheme:
            path = page.path.parent / unquote(link.path) if link.path else page.path
            yield path.resolve(), link.fragment


@pytest.mark.parametrize("page", MANUAL + OTHERS, ids=str)
def test_every_link_and_anchor_resolves(page):
    """MkDocs checks the anchors within docs/, since some of their headings are generated."""
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in targets(page)
        if not path.exists() or (anchor and not page.in_docs and anchor not in anchors_of(path))
    ]
    assert broken == []


@pytest.mark.parametrize("page", MANUAL, ids=str)
def test_every_source_file_that_a_page_names_exists(page):
    named = [code for code in page.code_spans if re.fullmatch(r"[\w./-]+/[\w.-]*", code)]
    ours = [name for name in named if name.split("/")[0] in FOLDERS]
    assert [name for name in ours if not (ROOT / name).exists()] == []


def test_the_readme_leads_to_every_page_the_licence_and_the_credits():
    readme, *pages = MANUAL
    wanted = {*(page.path for page in pages), ROOT / "LICENSE"}
    wanted.add(ROOT / "lab_adapters/bundled/CREDITS.md")
    assert wanted - {path for path, _ in targets(readme)} == set()


def test_every_page_that_the_source_names_exists():
    sources = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    sources += [path for path in (ROOT / "deploy").iterdir() if path.is_file()]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    named = set(re.findall(r"docs/[\w/-]+\.md", text))
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
