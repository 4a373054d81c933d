import re
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pytest

from tests.reporting import shop
from tests.reporting.shop import broken, report, table


class Page(HTMLParser):
    """The tags, addresses and text of well-nested HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.open, self.addresses, self.text = [], [], [], ""
        self.feed(html)
        assert not self.open

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.open += [tag] * (tag not in ("meta", "link", "img", "source"))
        self.addresses += [value for name, value in attributes if name in ("src", "srcset", "href")]

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data * (not {"style", "head"} & set(self.open))

    def drawn_text(self):
        images = [b64decode(each.split(",")[1]) for each in self.addresses if "svg" in each[:20]]
        return "".join(text for image in images for text in ElementTree.XML(image).itertext())


@pytest.fixture(scope="module")
def drifted():
    name = "<script>$z^$"
    return report(table(shop=name), broken(shop=name), slice_by=["shop"])


@pytest.fixture(scope="module")
def html(drifted):
    return drifted.to_html()


def test_the_verdict_comes_first_and_each_alarm_is_explained_and_plotted(drifted, html):
    page = Page(html)
    sections = [drifted.verdict, "History", "Slices in alarm", "What moved", "Scores"]
    assert sorted(sections, key=page.text.index) == sections
    assert page.text.count(drifted.explain("kind").sentence) == 2
    # A heat map, two plots for each feature, and a timeline each for net shift and output.
    assert page.tags.count("img") == 1 + 2 * 3 + 2


def test_the_page_needs_nothing_beside_it(html):
    assert all(address.startswith("data:") for address in Page(html).addresses)
    assert not re.search(r"url\(|@import", html)


def test_names_are_text_on_the_page_and_in_a_notebook(drifted, html):
    for page in Page(html), Page(drifted._repr_html_()):
        assert "script" not in page.tags
        for name in shop.SCRIPT, "'$x^$'", "shop = <script>$z^$", r"[bold]\x1b[2J$y^$":
            assert name in page.text
    assert "'$x^$'" in Page(html).drawn_text()


def test_equal_findings_give_equal_pages_and_matplotlib_keeps_its_settings():
    result = shop.monitor(classes=3).test(table(kind=shop.MATH))
    with matplotlib.rc_context({"svg.fonttype": "path"}):
        assert result.to_html() == result.to_html()
        assert matplotlib.rcParams["svg.fonttype"] == "path"


def test_drift_in_one_slice_alone_is_explained():
    text = Page(shop.drift_in_one_slice().to_html()).text
    assert "kind where shop = c" in text
    assert "kind = an unseen category grew from 0% to 100% of rows" in text


def test_a_lasting_alarm_is_explained_against_the_window_before_it():
    stuck = table(kind=shop.MATH)
    text = Page(report(table(), stuck, stuck, baseline="previous").to_html()).text
    assert "kind = '$x^$' grew from 30% to 100%" in text


@pytest.mark.parametrize("as_of", ["2024-03-01T12:00", "2024-03-02", "2024-03-03"])
def test_a_report_without_a_judged_window_never_says_no_drift(as_of):
    tracked = report(table(9), as_of=as_of)
    for html in tracked.to_html(), tracked._repr_html_():
        assert 'class="verdict unknown"' in html
        assert "no drift" not in Page(html).text.lower()
