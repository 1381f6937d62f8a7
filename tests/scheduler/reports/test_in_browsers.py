"""The awkward studies on a phone and on paper. Pictures and PDFs stay in pytest's --basetemp."""

import re
from pathlib import Path

import pytest

from labquota.cli.main import main
from scheduler.reports.facts import study_facts
from scheduler.reports.page import render_report
from scheduler.results.result import result_of
from tests.scheduler.reports import awkward

pytestmark = pytest.mark.extras

PUBLISHED = Path(__file__).parents[3] / "examples" / "asb-v0.1-trials.csv"
STUDIES = [study.__name__ for study in awkward.STUDIES]
PHONE, LAPTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 720}
MARGIN = 30  # In points. The style asks for 34.

TOO_WIDE = """() => {
  document.querySelectorAll("details").forEach(each => each.open = true);
  return [document.documentElement, ...document.querySelectorAll(".scroll")]
    .filter(each => each.scrollWidth > each.clientWidth)
    .map(each => each.ariaLabel || "the page");
}"""
UNLABELLED = """() => [...document.querySelectorAll("td:not(:empty)")]
  .filter(cell => getComputedStyle(cell.parentNode).display == "flex" && !cell.dataset.label)
  .map(cell => cell.textContent)"""
LAST_CELLS = """() => [...document.querySelectorAll("tbody tr > :last-child")]
  .filter(cell => !cell.closest("details:not([open], .prints)"))
  .map(cell => cell.textContent)"""
BOTTOM = "id => document.getElementById(id).getBoundingClientRect().bottom"


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for study in awkward.STUDIES:
        html = render_report(study_facts(result_of(study())))
        (folder / f"{study.__name__}.html").write_text(html, encoding="utf-8")
    assert main(["priors", str(PUBLISHED), "--report", str(folder / "priors.html")]) == 0
    return folder


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request):
    if request.param == "firefox":
        page = request.getfixturevalue("firefox_tab")
    else:
        page = request.getfixturevalue("chromium").new_page()
    page.name = request.param
    return page


def squeezed(text):
    return re.sub(r"[\W_]", "", text)


@pytest.mark.parametrize("name", [*STUDIES, "priors"])
def test_on_a_phone_nothing_scrolls_sideways(tab, reports, name):
    tab.set_viewport_size(PHONE)
    tab.goto((reports / f"{name}.html").as_uri())
    tab.screenshot(path=reports / f"{name}-{tab.name}.png")
    if name not in ("wide", "priors"):
        assert tab.evaluate(BOTTOM, "all-in") < PHONE["height"]
        tab.set_viewport_size(LAPTOP)
        assert tab.evaluate(BOTTOM, "summary") < LAPTOP["height"]
        tab.set_viewport_size(PHONE)
    assert tab.evaluate(TOO_WIDE) == []
    assert tab.evaluate(UNLABELLED) == []


@pytest.mark.parametrize("name", [*STUDIES, "priors"])
def test_on_paper_no_column_is_clipped(tab, reports, name):
    pdfium = pytest.importorskip("pypdfium2")
    tab.goto((reports / f"{name}.html").as_uri())
    cells = tab.evaluate(LAST_CELLS)
    paper = pdfium.PdfDocument(tab.pdf(path=reports / f"{name}-{tab.name}.pdf", format="A4"))
    sheets = [sheet.get_textpage() for sheet in paper]
    width = paper[0].get_width()
    texts = [each.get_text_range() for each in sheets]
    assert [each.get_text_bounded(left=width - MARGIN).strip() for each in sheets if each] == [
        ""
    ] * len(sheets)
    printed = squeezed("".join(texts))
    assert cells
    assert [cell for cell in cells if squeezed(cell) not in printed] == []
    # A browser may shrink a page that is too wide, in place of clipping it.
    _, bottom, _, top = sheets[0].get_charbox(texts[0].index("labquota report"), loose=True)
    assert top - bottom > 8.5
    if name != "priors":
        assert "Best designs found" in texts[0]
