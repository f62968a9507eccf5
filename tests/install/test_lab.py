"""`make lab` in a headless browser. Screenshots are left in the test's folder; `--basetemp` says where."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")]

WATCH_BARS = """() => {
    window.widths = new Set();
    new MutationObserver(() => {
        for (const bar of document.querySelectorAll('.jp-OutputArea .progress-bar')) widths.add(bar.style.width);
    }).observe(document.body, {subtree: true, attributes: true, attributeFilter: ['style']});
}"""
BRIGHTNESS_OF_TEXT_AND_GROUND = """element => {
    const channels = colour => colour.match(/[\\d.]+/g).map(Number);
    const brightness = ([red, green, blue]) => (red + green + blue) / 765;
    const groundOf = element => channels(getComputedStyle(element).backgroundColor);
    let ground = element;
    while (groundOf(ground)[3] < 0.5) ground = ground.parentElement;
    return [brightness(channels(getComputedStyle(element).color)), brightness(groundOf(ground))];
}"""


@pytest.fixture
def lab(clone, tmp_path):
    """The file that `make lab` would open in the user's browser."""
    config = {
        "ServerApp": {"ip": "127.0.0.1", "open_browser": False},
        "LabApp": {
            "open_browser": False,
            "extension_manager": "readonly",  # this and the next keep it off the network
            "news_url": None,
        },
    }
    (tmp_path / "jupyter_server_config.json").write_text(json.dumps(config))
    folders = dict.fromkeys(("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"), str(tmp_path))
    environment = os.environ | folders | {"PYTHONPATH": str(clone / "lib")}
    words = ["make", "lab", "--assume-old=.venv/ready", f"BIN={Path(sys.executable).parent}"]
    with subprocess.Popen(words, cwd=clone, env=environment, start_new_session=True) as server:
        try:
            while not (found := [path for path in tmp_path.glob("jpserver-*-open.html") if path.stat().st_size]):
                assert server.poll() is None
                time.sleep(0.1)
            yield found[0]
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGTERM)


@pytest.fixture
def page(lab):
    """JupyterLab's first page."""
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=180_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 5000})
        page.set_default_timeout(180_000)
        page.goto(lab.as_uri())
        yield page


def choose(page, menu, *labels):
    page.get_by_role("menubar").get_by_text(menu, exact=True).click()
    for label in labels:
        page.locator(".lm-Menu").get_by_text(label, exact=True).click()


def test_the_quickstart_runs_in_jupyterlab_and_is_legible_in_both_themes(page, clone):
    playwright = pytest.importorskip("playwright.sync_api")
    page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
    outputs = page.locator(".jp-OutputArea-output")
    choose(page, "Edit", "Clear Outputs of All Cells")
    playwright.expect(outputs).to_have_count(0)
    page.evaluate(WATCH_BARS)
    choose(page, "Run", "Run All Cells")
    page.wait_for_function("widths.size > 2")
    page.screenshot(path="training.png")
    playwright.expect(outputs.locator("table")).to_have_count(3)
    assert "Hits@1 is over twenty times chance: True" in "".join(outputs.all_inner_texts())
    assert not page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count()

    for theme in ("Light", "Dark"):
        choose(page, "Settings", "Theme", f"JupyterLab {theme}")
        page.locator(f"body[data-jp-theme-name='JupyterLab {theme}']").wait_for(state="attached")
        page.locator("#jupyterlab-splash").wait_for(state="detached")
        page.screenshot(path=f"{theme.lower()}.png")
        assert outputs.locator("img").evaluate("image => image.naturalWidth") > 400
        for cell in outputs.locator("td").all():
            text, ground = cell.evaluate(BRIGHTNESS_OF_TEXT_AND_GROUND)
            assert (ground - text if theme == "Light" else text - ground) > 0.5

    assert page.request.get(page.url.split("/lab")[0] + "/api/contents/docs").ok, "notebooks link to docs/"
    assert list(clone.glob("output/runs/rpalign/demo-*.json"))


def test_a_click_in_the_review_is_saved_and_survives_a_restart(page, clone):
    playwright = pytest.importorskip("playwright.sync_api")
    page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
    page.get_by_text("15-align-your-own-graphs.ipynb").dblclick()
    page.get_by_role("heading", name="Align your own graphs").wait_for()
    page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
    choose(page, "Run", "Run All Cells")
    playwright.expect(page.get_by_text("0 accepted, 0 rejected")).to_be_visible()
    page.screenshot(path="review.png")
    page.get_by_role("button", name="Reject").click()
    playwright.expect(page.get_by_text("0 accepted, 1 rejected")).to_be_visible()
    (decisions,) = clone.glob("output/decisions-*.tsv")
    assert decisions.read_text().endswith("reject\n")

    choose(page, "Kernel", "Restart Kernel and Run All Cells…")
    page.get_by_role("dialog").get_by_text("Restart", exact=True).click()
    playwright.expect(page.get_by_text("Rejected pairs: 1.")).to_have_count(2)
    playwright.expect(page.get_by_text("0 accepted, 1 rejected")).to_be_visible()
