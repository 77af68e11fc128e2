"""The HTML report in a real browser."""

import shutil

import pytest

import mdp_modeler as mdp

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
HOSTILE = '</title></text></svg><script>document.title="run"</script><img src="x.png">"\' onload=x '

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")


@pytest.fixture(scope="module")
def tab():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        yield browser.new_page()
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a spec's report, and fails if that asks for anything else or logs a complaint."""

    def opened(spec):
        file, seen = tmp_path / "report.html", []
        file.write_text(mdp.report(spec, "html"), "utf-8")
        listeners = {"request": lambda r: seen.append(r.url), "console": lambda m: seen.append(m)}
        for event, listener in listeners.items():
            tab.on(event, listener)
        tab.emulate_media(media="screen", color_scheme="light")
        tab.goto(file.as_uri())
        for event, listener in listeners.items():
            tab.remove_listener(event, listener)
        assert seen == [file.as_uri()]
        return tab

    return opened


def overflow(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


@pytest.mark.parametrize(
    ("name", "titles"),
    [
        ("farmed-grid", ["The witness", "Optimal values and policy", "The outcome against gamma"]),
        ("farmed-table", ["The witness", "State graph", "The outcome against gamma"]),
        ("described-grpo-maths", []),
    ],
)
def test_the_page_fits_and_its_pictures_show(show, find, name, titles):
    page = show(find(name))
    assert page.locator("h2").all_inner_texts()[:5] == [
        "1. State",
        "2. Action",
        "3. Transition",
        "4. Reward",
        "5. Discount",
    ]
    for width in (1280, 320):
        assert overflow(page, width) <= 0
        drawn = page.get_by_role("img").all()
        assert [each.get_attribute("aria-label") for each in drawn] == titles
        assert all(200 < each.bounding_box()["width"] <= width for each in drawn)
        assert max(bar.bounding_box()["width"] for bar in page.locator(".bar rect").all()) > 20


def test_hostile_text_is_inert_and_long_words_fit(show, wordy):
    text = HOSTILE + "w" * 150
    page = show(wordy(text))
    assert page.title() == f"{text}: design document"
    assert page.inner_text("h1") == text
    assert page.locator("script, img, [onload]").count() == 0
    assert page.get_by_role("img").count() == 3
    assert overflow(page, 320) <= 0


def test_it_follows_the_colour_scheme_but_prints_light(show, find):
    page = show(find("student"))
    backgrounds = []
    for media, scheme in (("screen", "light"), ("screen", "dark"), ("print", "dark")):
        page.emulate_media(media=media, color_scheme=scheme)
        backgrounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert backgrounds[0] == backgrounds[2] == "rgb(255, 255, 255)" != backgrounds[1]
