"""The pages as headless Chromium lays them out."""

import html
import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from leastwise.text import printable

WIDTHS = 320, 740, 1000
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
# The report has no script, so a page around it does the measuring.
MEASURE = """
function measure(frame, width) {
  frame.style.width = width + "px";
  const page = frame.contentDocument, all = (query) => [...page.querySelectorAll(query)];
  all("details").forEach((details) => (details.open = true));
  const box = (element) => element.getBoundingClientRect(), root = page.documentElement;
  const collisions = all(".x-ticks").flatMap((axis) => {
    const shown = [...axis.children].filter((label) => box(label).width);
    return shown.filter((label, k) => k && box(label).left < box(shown[k - 1]).right);
  });
  return {
    overflow: root.scrollWidth - root.clientWidth,
    collisions: collisions.map((label) => label.textContent),
    narrowest: Math.min(...all(".plot").map((plot) => box(plot).width)),
    fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
    tags: [...new Set(all("body *").map((element) => element.localName))],
    attributes: [...new Set(all("body *").flatMap((element) => element.getAttributeNames()))],
    links: all("a").filter((link) => !page.querySelector(link.getAttribute("href"))).length,
    text: page.body.textContent,
  };
}
onload = () => {
  const frames = [...document.querySelectorAll("iframe")];
  const found = frames.map((frame) => WIDTHS.map((width) => measure(frame, width)));
  document.body.innerHTML = "<pre></pre>";
  document.querySelector("pre").textContent = JSON.stringify(found);
};
"""


@pytest.fixture(scope="module")
def browser(run, run_names, tmp_path_factory):
    """Each page's measurements at each width, and the paths that were asked of the server."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if program is None:
        pytest.skip("there is no chromium on PATH")
    folder, asked = tmp_path_factory.mktemp("pages"), []
    frames = ""
    for k, name in enumerate(run_names):
        # Without its policy, so that the page is shown to be safe by itself.
        page = re.sub(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", run(name).page)
        (folder / f"{k}.html").write_text(page, encoding="utf-8")
        frames += f'<iframe src="{k}.html"></iframe>'
    script = f"<script>const WIDTHS = {list(WIDTHS)};{MEASURE}</script>"
    (folder / "index.html").write_text(f'<link rel="icon" href="data:,">{script}{frames}')

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [program, *FLAGS.split(), f"--user-data-dir={folder / 'profile'}"]
        command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        command += ["--hide-scrollbars", "--dump-dom", f"http://127.0.0.1:{server.server_port}/"]
        try:
            dump = subprocess.run(command, capture_output=True, check=True, timeout=180).stdout
        finally:
            server.shutdown()
    found = json.loads(html.unescape(re.search(r"<body><pre>(.*)</pre>", dump.decode(), re.S)[1]))
    return dict(zip(run_names, found, strict=True)), asked


def test_nothing_overflows_collides_or_shrinks_away(browser, each_run):
    for width, found in zip(WIDTHS, browser[0][each_run.name], strict=True):
        assert (width, found["overflow"], found["collisions"]) == (width, 0, [])
        assert found["narrowest"] > 80
        assert found["links"] == 0


def test_nothing_is_fetched(browser):
    pages, asked = browser
    assert sorted(asked) == sorted(["/", *(f"/{k}.html" for k in range(len(pages)))])
    assert {found[0]["fetched"] for found in pages.values()} == {0}


def test_names_and_cells_stay_text(browser, hostile):
    pages = {name: found[0] for name, found in browser[0].items()}
    page = pages.pop("hostile")
    for text in (*hostile.names[:-1], *hostile.cells):
        assert printable(text) in page["text"]
    for key in "tags", "attributes":
        assert set(page[key]) <= {name for other in pages.values() for name in other[key]}
    assert not {"script", "img"} & set(page["tags"])
