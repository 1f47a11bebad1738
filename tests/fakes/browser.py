"""A real Chromium, and a real JupyterLab on the loopback address."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if not path and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
        yield chromium
        chromium.close()


def opened(browser, path, width=1200, **options):
    """The page, and everything that it requested or complained about."""
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
    events = []
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.goto(path.as_uri())
    return page, events


class Lab(NamedTuple):
    url: str
    token: str
    signatures: str  # the folder in which it looks for the signatures of trusted notebooks

    def open(self, browser, name, width=1200, **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        page.goto(f"{self.url}doc/tree/{name}?reset&token={self.token}")
        return page


@contextmanager
def jupyterlab(folder, home):
    """JupyterLab serving `folder`. It keeps its state under `home`, and fetches nothing."""
    settings = {
        "notebook-extension/tracker": {"windowingMode": "none"},
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
        "apputils-extension/themes": {"adaptive-theme": True},
    }
    for name, values in settings.items():
        path = home / "settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    places = {"JUPYTERLAB_SETTINGS_DIR": "settings", "JUPYTERLAB_WORKSPACES_DIR": "workspaces"}
    places |= {"JUPYTER_DATA_DIR": "data", "JUPYTER_RUNTIME_DIR": "runtime", "JUPYTER_CONFIG_DIR": "config"}
    token = secrets.token_hex(16)
    environment = {**os.environ, **{name: str(home / place) for name, place in places.items()}, "JUPYTER_TOKEN": token}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--LabApp.extension_manager=readonly"]
    command = [sys.executable, "-m", "jupyterlab", *options, str(folder)]
    server = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while not (found := [path for path in (home / "runtime").glob("jpserver-*.json") if path.stat().st_size]):
            assert server.poll() is None, "JupyterLab did not start"
            time.sleep(0.1)
        yield Lab(json.loads(found[0].read_text())["url"], token, str(home / "data"))
    finally:
        server.terminate()
        server.wait()
