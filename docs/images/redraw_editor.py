"""Redraw the editor's page: ``python docs/images/redraw_editor.py``. It needs Chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

HERE = Path(__file__).parent
CREDIT = HERE.resolve().parents[1] / "examples" / "credit.csv"
READY = "#panel:not([aria-busy]) #columns"


def open_column(page, node, name):
    page.click(f'#picture .node[data-node="{node}"]')
    page.wait_for_selector(READY)
    page.click(f"[data-name={name}] > button")
    page.wait_for_selector(".result table")


def draw(page):
    page.click("#start")
    page.wait_for_selector(READY)
    page.click("[data-action=split]")
    page.wait_for_selector("#undo:enabled")
    open_column(page, 2, "other_payment_plans")
    page.click(".split .primary")
    page.wait_for_selector("#size:text-is('3 leaves')")
    open_column(page, 1, "duration")
    page.fill(".cut input", "12")
    page.click(".add")
    page.keyboard.type("24")
    page.wait_for_selector(".result:has-text('12 < duration ≤ 24')")
    page.locator(":focus").blur()
    page.mouse.move(0, 0)
    page.wait_for_timeout(1000)  # for the small charts
    page.screenshot(path=HERE / "editor.png")


if __name__ == "__main__":
    command = [sys.executable, "-m", "sapwood", "edit", CREDIT, "--no-browser"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1360, "height": 800}, device_scale_factor=1.5)
            page.goto(server.stdout.readline().strip())
            draw(page)
        finally:
            server.terminate()
