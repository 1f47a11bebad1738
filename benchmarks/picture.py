"""Draws the README's picture of a conversation, from a bundled chat. It needs Chromium.

python -m benchmarks.picture [figures/conversation.png]
"""

import shutil
import sys

from playwright.sync_api import sync_playwright

from ctxlab.lab.data import load
from ctxlab.lab.timeline import picture


def main(out: str = "figures/conversation.png") -> None:
    sample = load("assistant")[2]
    drawn = picture(sample, ["default", "service"], question=sample.questions[0].text, window=1500)
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1020, "height": 100}, device_scale_factor=1.5, offline=True)
        page.set_content(f'<!doctype html><body style="margin:14px;color:#1f2933">{drawn._repr_html_()}')
        page.screenshot(path=out, full_page=True)
    print(drawn.finding())


if __name__ == "__main__":
    main(*sys.argv[1:])
