"""A private JupyterLab on loopback, driven in Chromium: for the browser test, screenshot and benchmark."""

import importlib.util
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
import pytest

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
PATIENCE = int(os.environ.get("MORPHLAB_PATIENCE", 300))  # seconds; a first run compiles the models
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}
KERNEL = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"


@contextmanager
def serving(folder):
    """Yield the address and token of a JupyterLab whose files are in `folder`."""
    private, token = folder / ".jupyter", secrets.token_hex(16)
    for name, settings in SETTINGS.items():
        path = private / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(settings))
    places = {f"JUPYTER_{name.upper()}_DIR": str(private / name) for name in ("config", "data", "runtime")}
    places |= {"JUPYTERLAB_SETTINGS_DIR": str(private / "settings"), "IPYTHONDIR": str(private / "ipython")}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        f"--ServerApp.root_dir={folder}",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with (private / "server.log").open("w") as log:
        command, environment = [sys.executable, "-m", "jupyterlab", *options], {**os.environ, **places}
        server = subprocess.Popen(
            command, env={**environment, "JUPYTER_TOKEN": token}, stdout=log, stderr=log
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while not any((private / "runtime").glob("jpserver-*.html")):  # it is written after the JSON
            assert server.poll() is None and time.monotonic() < deadline, (private / "server.log").read_text()
            time.sleep(0.1)
        [facts] = (private / "runtime").glob("jpserver-*.json")
        yield f"http://127.0.0.1:{json.loads(facts.read_text())['port']}", token
    finally:
        server.terminate()
        server.wait()


class Lab:
    """One notebook in one page. `outside` lists the requests off the machine, which are all blocked."""

    def __init__(self, page):
        self.page, self.outside, self.errors = page, [], []

    def wait(self, condition, argument=None):
        self.page.wait_for_function(condition, arg=argument, polling=50)

    def command(self, name, **arguments):
        self.page.evaluate(
            "([name, args]) => jupyterapp.commands.execute(name, args).then(() => {})", [name, arguments]
        )

    def python(self, expression):
        """Its value in the kernel, which must suit JSON."""
        request = f"{KERNEL}.requestExecute({{code: '', silent: true, user_expressions: {{code}}}})"
        reply = self.page.evaluate(
            f"async code => (await {request}.done).content.user_expressions.code",
            f"__import__('json').dumps({expression}).encode().hex()",
        )
        assert reply["status"] == "ok", reply
        return json.loads(bytes.fromhex(reply["data"]["text/plain"].strip("'")))

    def run(self, cell=0):
        self.page.evaluate("cell => { jupyterapp.shell.currentWidget.content.activeCellIndex = cell }", cell)
        self.command("notebook:run-cell")
        errors = self.page.locator("[data-mime-type='application/vnd.jupyter.stderr']", has_text="Traceback")
        assert not errors.count(), errors.all_inner_texts()

    def at(self, y, x, shape, axis=0):
        """Where a pixel of a plane of `shape`, with square pixels and not zoomed, is on the page."""
        stage = self.page.locator(".ml-stage").nth(axis)
        stage.scroll_into_view_if_needed()
        box = stage.bounding_box()
        scale = min(box["height"] / shape[0], box["width"] / shape[1])
        return (
            box["x"] + box["width"] / 2 + (x - (shape[1] - 1) / 2) * scale,
            box["y"] + box["height"] / 2 + (y - (shape[0] - 1) / 2) * scale,
        )

    @contextmanager
    def answered(self):
        """Wait until the canvas has drawn the answer to the gesture in the block."""
        before = self.page.locator(".ml-canvas").first.get_attribute("data-drawn")
        yield
        self.wait("before => document.querySelector('.ml-canvas').dataset.drawn !== before", before)

    def press(self, name):
        with self.answered():
            self.page.locator(f".ml-bar [data-id={name}]").click()

    def tab(self, name):
        self.page.locator(".ml-side .lm-TabBar-tab", has_text=name).click()


@contextmanager
def notebook(folder, *cells, width=1300, height=1000, scale=1):
    """Open a notebook of `cells` in `folder`, and yield its `Lab` once the kernel is ready."""
    if CHROMIUM is None or importlib.util.find_spec("playwright") is None:
        give_up = pytest.fail if os.environ.get("MORPHLAB_REQUIRE_BROWSER") else pytest.skip
        give_up("needs Playwright (the test extra), and Chromium on PATH")
    from playwright.sync_api import sync_playwright

    folder = Path(folder)
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    written = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)], metadata=kernel)
    nbformat.write(written, folder / "work.ipynb")
    with serving(folder) as (address, token), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=scale)
        page.set_default_timeout(1000 * PATIENCE)
        lab = Lab(page)

        def block(route):
            lab.outside.append(route.request.url)
            route.abort()

        page.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), block)
        page.on(
            "websocket", lambda ws: urlsplit(ws.url).hostname == "127.0.0.1" or lab.outside.append(ws.url)
        )
        page.on("pageerror", lambda error: lab.errors.append(error.stack))
        page.goto(f"{address}/lab/tree/work.ipynb?token={token}")
        lab.wait("window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'")
        page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        yield lab
        browser.close()
