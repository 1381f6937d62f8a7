"""Takes the README's picture of the live demo: console_picture.py BROWSER PNG."""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from labquota.cli.running.live_demo import READER, live_demo, read_plates

with tempfile.TemporaryDirectory() as out, live_demo(Path(out)) as service, sync_playwright() as it:
    browser = it.chromium.launch(executable_path=shutil.which(sys.argv[1]))
    page = browser.new_page(viewport={"width": 1180, "height": 820})
    page.goto(service.keyring.console_link("technician"))
    page.get_by_role("link", name="Open").click()
    read_plates(service)
    page.set_input_files("[name=file]", next(Path(out).glob(f"*/{READER}/*")))
    page.get_by_role("button", name="Preview the file").click()
    page.get_by_label("Product").check()
    page.get_by_role("button", name="Show the plate").click()
    page.get_by_label("Fail C5,").check()
    page.get_by_label("Why did").fill("A bubble in the well")
    page.get_by_label("Your name").fill("Kim")
    page.get_by_role("heading", level=1).click()
    page.screenshot(path=sys.argv[2])
