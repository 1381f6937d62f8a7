"""The technician's work in a browser. `check` looks at each page at both widths."""

import csv

from tests.scheduler.service.console.jobs.plates import (
    FIRST,
    SECOND,
    at_bench,
    campaign,
    export,
    grid,
    numbered,
    reach,
    recorded,
    worklist,
)
from tests.scheduler.service.console.people import PHONE, check, expect, sign_in, tab_to

PASTE = """text => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text", text);
  document.activeElement.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
}"""


def press(page, locator, key="Enter"):
    tab_to(page, locator)
    page.keyboard.press(key)


def write(page, locator, text):
    tab_to(page, locator)
    page.keyboard.insert_text(text)


def button(page, name):
    return page.get_by_role("button", name=name)


def test_a_plate_goes_from_worklist_to_readings_by_keyboard(serve, page, tmp_path):
    remote = at_bench(serve, campaign(keys="controls = 1"), scheduler="retries = 0")
    sign_in(page, remote, "technician")
    check(page, "jobs")
    press(page, page.get_by_role("link", name=f"Open {FIRST}"))
    with page.expect_download() as download:
        press(page, page.get_by_role("link", name="CSV"))
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert rows == worklist(remote)
    check(page, "job")
    page.evaluate("window.print = () => { document.body.dataset.printed = 'yes' }; 0")
    press(page, button(page, "Print"))
    expect(page.locator("body")).to_have_attribute("data-printed", "yes")
    page.emulate_media(media="print")
    expect(page.get_by_role("button")).to_have_count(0)
    expect(page.get_by_role("cell", name=rows[-1]["id"])).to_have_count(2)  # Map and worklist.
    page.emulate_media(media="screen")

    write(page, page.get_by_label("Your name").first, "Kim")
    page.keyboard.press("Enter")
    expect(page.locator("#state")).to_have_text("Started")
    values = numbered(rows) | {"A2": "", "A3": "OVRFLW"}
    (tmp_path / "plate.txt").write_bytes(export(values))
    with page.expect_file_chooser() as chooser:
        press(page, page.get_by_label("The reader's file"), "Space")
    chooser.value.set_files(tmp_path / "plate.txt")
    press(page, button(page, "Preview the file"))
    press(page, page.get_by_label("OD600"), "ArrowRight")
    check(page, "blocks")
    press(page, button(page, "Show the plate"))
    press(page, page.get_by_label("Fail A1,"), "Space")
    for flagged in (
        "1 well missing",
        "A3 (OVRFLW) counts as >50",
        "wells will fail",
        "Earlier jobs",
    ):
        expect(page.get_by_text(flagged)).to_be_visible()
    check(page, "preview")
    write(page, page.get_by_label("Why did"), "dry wells")
    assert reach(remote, FIRST, "running")
    press(page, button(page, "Record the results"))
    expect(page.locator("#news")).to_contain_text(f"{len(rows) - 2} of its {len(rows)} designs")
    gains = [recorded(remote)[row["id"]] for row in rows]
    assert gains == [None, None, 50, *list(values.values())[3:]]
    expect(page.get_by_role("link", name="Open")).to_be_visible()  # The list now stands still.
    press(page, page.get_by_role("link", name=FIRST, exact=True))
    expect(page.get_by_text("Kim handed in plate.txt.")).to_be_visible()
    expect(page.get_by_text("A1 failed: dry wells")).to_be_visible()
    check(page, "recorded")


def test_on_a_phone_values_are_typed_and_pasted_and_a_plate_is_failed(serve, page):
    remote = at_bench(serve, scheduler="waves = 2")
    page.set_viewport_size(PHONE)
    sign_in(page, remote, "technician")
    page.get_by_role("link", name=f"Open {FIRST}").click()
    page.get_by_role("link", name="Or type the values").click()
    rows = worklist(remote)
    page.get_by_label("gain of A1", exact=True).click()
    page.keyboard.type("0\n1\n")
    page.evaluate(PASTE, "".join(f"{number}\r\n" for number in range(2, len(rows))))
    button(page, "Preview the typed values").click()
    page.get_by_label("Your name").fill("Lee")
    button(page, "Record the results").dblclick()
    expect(page.locator("#news")).to_contain_text("is recorded")
    assert [recorded(remote)[row["id"]] for row in rows] == list(range(len(rows)))

    page.get_by_role("link", name=f"Open {SECOND}").click()  # It comes without a reload.
    values = numbered(rows := worklist(remote, SECOND))
    page.get_by_text("Or paste cells").click()
    page.get_by_label("Cells from a spreadsheet").fill(grid("", values).strip("\n"))
    button(page, "Preview the cells").click()
    expect(page.get_by_label("Why did")).to_be_hidden()
    page.get_by_text("Change the cells").click()
    page.get_by_text("Change how it is read").click()
    check(page, "pasted")
    button(page, "Record the results").click()
    assert recorded(remote, SECOND) == {row["id"]: values[row["well"]] for row in rows}

    page.get_by_role("link", name="Open c1-w2-r1-j1").click()
    page.get_by_text("Fail the whole job").click()
    page.get_by_label("Reason").fill("the seal leaked")
    button(page, "End it with no readings").click()
    expect(page.get_by_role("row", name="the seal leaked (Lee)")).to_contain_text("Failed")
    check(page, "jobs-finished")
