"""Opens report pages in headless Chromium, which must be on the PATH."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from examples import flights
from swift_spark import SWIFTMonitor
from tests.reporting import shop

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
WIDTHS = (1280, 360)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Install Chromium and put it on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@contextmanager
def opened(browser, path):
    """Open a page, and check that it is silent, complete and no wider than any screen."""
    page, trouble = browser.new_page(offline=True), []
    for event in "console", "pageerror", "dialog":
        page.on(event, trouble.append)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        images = page.locator("img")
        assert images.evaluate_all(
            "all => all.length && all.every(i => i.naturalWidth || !i.complete)"
        )
        boxes = page.locator("html, .scroll")
        assert boxes.evaluate_all("all => all.every(box => box.scrollWidth <= box.clientWidth)")
    yield page
    assert not trouble
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    page.close()


def test_the_flight_report_opens_offline(browser, tmp_path):
    rows = flights.load()
    monitor = SWIFTMonitor(flights.train(rows), max_fit_rows=10_000)
    monitor.fit(rows[rows.month <= 3], "departure", time_zone="America/New_York")
    summer = rows[rows.month.between(4, 7)]
    report = monitor.track(summer, granularity="week", slice_by=["origin"])
    report.to_html(tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        assert page.inner_text("h1") == report.verdict
        assert report.explain("dewp").sentence in page.inner_text("article")


def test_awkward_names_show_as_text(browser, tmp_path):
    shop.report(shop.table(), None, shop.broken()).to_html(tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        assert page.locator("script").count() == 0
        assert page.inner_text("h3").startswith("<script>alert(1)</script>")
        assert "kind = '$x^$' grew" in page.inner_text("main")


@pytest.mark.parametrize(
    "shape",
    [(500, 365), (10, 8760, "hour"), (10, 7, "day", 1000)],
    ids=["500 features x 365 days", "8,760 hours", "1,000 slices"],
)
def test_a_large_report_stays_under_5_mb(browser, tmp_path, shape):
    report = shop.large_report(*shape)
    report.to_html(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 5e6
    n_alarms = report.alarms().slice_key.isna().sum()
    with opened(browser, tmp_path / "page.html") as page:
        assert page.locator("article").count() == n_alarms > shape[0] / 2
