"""The page's main paths in real browsers, at the sizes of a desktop and a phone."""

import re
import shutil
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from lookonce.events.event import new_event
from lookonce.settings.schema import RunSettings
from support.browser import QUIET
from support.firefox import firefox
from support.histories import NIGHT
from support.proxies import fragile_link, tls_proxy
from support.rig import tcp_server, wait_until
from support.videos import decoded
from support.web import CAMERA, TOKEN, ZONE

DESKTOP = {"viewport": {"width": 1100, "height": 700}}
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}
on_both = pytest.mark.parametrize("page", [DESKTOP, PHONE], ids=["desktop", "phone"], indirect=True)
HAS_BOXES = "canvas => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"


@pytest.fixture(scope="module")
def browser(program):
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which(program("chromium")), args=[*QUIET, "--disable-gpu"]
        )


@pytest.fixture
def page(browser, house, request):
    """A page that has given the token. No script may fail, and no name may act as HTML."""
    page = browser.new_page(**getattr(request, "param", DESKTOP))
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.request.get(f"{house.url}?token={TOKEN}")
    yield page
    assert not errors and not page.evaluate("window.hit") and "hunter2" not in page.content()
    page.close()


def assert_fits(page):
    """Check that nothing sticks out sideways, and that a finger can hit each of a phone's controls."""
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    if page.viewport_size == PHONE["viewport"]:
        heights = page.locator("button:visible, select:visible").evaluate_all("all => all.map(it => it.offsetHeight)")
        assert min(heights, default=44) >= 44


@on_both
def test_tiles_and_health(page, house):
    page.goto(house.url)
    live = page.locator(".tile").first
    down = page.locator(".tile").last
    expect(live.locator("h2")).to_have_text(CAMERA)
    expect(live.locator(".chip")).to_have_text(f"1 in {ZONE}")
    expect(live.locator("img")).to_have_js_property("naturalWidth", 640)
    expect(down).to_contain_text("Connection refused")
    assert_fits(page)
    live.locator(".screen").click()
    expect(page.locator("#enlarged img")).to_have_js_property("naturalWidth", 1600)
    page.get_by_role("button", name="Close").click()
    page.get_by_role("link", name="Health").click()
    expect(page.locator("#problems")).to_contain_text("Connection refused")
    expect(page.locator(".disk")).to_contain_text(re.compile(r"Free[\d.]+ [MGT]B of"))
    assert_fits(page)


@on_both
def test_review_by_filters_pages_and_links(page, house):
    page.goto(f"{house.url}#/review?source=gate")
    cards = page.locator("#cards .card")
    expect(cards).to_have_count(24)
    assert_fits(page)
    page.get_by_role("button", name="Older").click()
    expect(cards).to_have_count(6)
    page.locator("[name=label]").select_option("dog")
    expect(cards).to_have_count(1)
    expect(cards.locator("img")).to_have_js_property("naturalHeight", 300)
    cards.locator("a").click()
    page.reload()  # as whoever is sent the link
    expect(page.locator("#visit h2")).to_have_text("Dog · gate")
    expect(page.locator("#visit video")).to_have_attribute(
        "src", re.compile("recordings/gate/.*22-00-03")
    )  # the second
    assert_fits(page)
    page.locator("#wrong").click()
    expect(page.locator("#wrong")).to_have_text("Marked wrong")
    assert len(list(house.folder.glob("corrections/gate/*.jpg"))) == 1
    page.locator("#wrong").click()
    expect(page.locator("#wrong")).to_have_text("This is wrong")
    page.get_by_role("button", name="Close").click()
    page.locator("[name=when]").select_option("hour")
    expect(page.locator("#cards")).to_contain_text("No visit matches")


def test_new_visits_do_not_move_a_card_under_the_pointer(page, house):
    page.goto(house.url)
    first = page.locator("#latest .card").first
    first.hover()
    before = first.locator("a").get_attribute("href")
    house.pipeline._run.outputs.publisher.publish([new_event("camera_down", "shed", reason="it fell")])
    expect(page.get_by_role("button", name="1 new visit")).to_be_visible()
    assert first.locator("a").get_attribute("href") == before
    page.mouse.move(0, 0)
    expect(first).to_contain_text("It fell")


@on_both
def test_the_timeline_scrubs_across_segments_and_downloads(page, house):
    page.goto(f"{house.url}#/timeline?source=gate&at={NIGHT + 5}&span=120")
    video = page.locator("#timeline video")
    expect(video).to_have_attribute("src", re.compile("22-00-20"))  # it has played on, over the gap
    expect(video).to_have_js_property("ended", True)
    track = page.get_by_role("slider", name="Timeline of gate")
    width = track.bounding_box()["width"]
    track.click(position={"x": width * 67 / 120, "y": 9})  # the span begins at second -55
    expect(page.locator("#timeline .notice")).to_contain_text("Nothing was recorded")
    track.click(position={"x": width * 56.5 / 120, "y": 9})
    expect(video).to_have_attribute("src", re.compile("22-00-00"))
    wait_until(lambda: page.locator("#timeline canvas").evaluate(HAS_BOXES))
    assert video.evaluate("video => video.currentTime") == pytest.approx(1.5, abs=0.6)
    assert_fits(page)
    page.locator("#download-span").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download MP4").click()
    assert len(decoded(download.value.path())) == 90


def test_video_that_the_browser_cannot_decode_is_converted(page, house):
    page.goto(f"{house.url}#/timeline?source=gate&at={NIGHT - 1000}&span=120")
    video = page.locator("#timeline video")
    expect(video).to_have_attribute("src", re.compile("api/download"))
    expect(video).to_have_js_property("videoWidth", 320)


@on_both
def test_zones_are_drawn_checked_undone_and_saved(page, house):
    config = house.folder / "run.yaml"
    page.goto(house.url)
    page.get_by_role("button", name="Zones").first.click()
    drawing = page.locator(".drawing svg")
    expect(drawing).to_be_visible()
    box = drawing.bounding_box()
    press = page.touchscreen.tap if page.viewport_size == PHONE["viewport"] else page.mouse.click
    press(box["x"] + 0.8 * box["width"], box["y"] + 0.8 * box["height"])
    expect(page.locator("#undo")).to_be_disabled()  # a stray click changes nothing

    page.get_by_role("button", name="Line", exact=True).click()
    for x, y in ((0.25, 0.1), (0.75, 0.5)):
        press(box["x"] + x * box["width"], box["y"] + y * box["height"])
    page.locator("[name=name]").fill("no: #1")
    page.locator("[name=classes]").fill("people")
    expect(page.locator("#editor .problem")).to_contain_text("no class 'people'")
    expect(page.locator("#save")).to_be_disabled()
    assert drawing.bounding_box() == box
    assert_fits(page)
    page.locator("#undo").click()
    page.locator("#save").click()
    chips = page.locator(".tile").first.locator(".chip")
    expect(chips.last).to_have_text("no: #1: 0 in, 0 out")
    (line,) = RunSettings.combine({}, config).cameras[0].lines
    assert [*line.points[0], *line.points[1]] == pytest.approx([0.25, 0.1, 0.75, 0.5], abs=0.01) and not line.classes
    assert "# by the door" in config.read_text() and "# the left half" in config.read_text()

    config.write_text(re.sub(r"(?s)    lines:.*?(?=  - rtsp)", "", config.read_text()))
    expect(chips).to_have_count(1)
    page.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="Zones").first.click()
    expect(page.locator("#area-list button")).to_have_count(1)  # those in effect, without a reload


def test_a_dropped_connection_makes_tiles_stale_until_it_is_back(page, house):
    with fragile_link(house.port) as (port, is_cut):
        page.goto(f"http://127.0.0.1:{port}/")
        tile = page.locator(".tile").first
        expect(tile.locator("img")).to_have_js_property("naturalWidth", 640)
        is_cut.set()
        expect(tile).to_contain_text("Stale picture")
        frozen = tile.locator("img").get_attribute("src")
        is_cut.clear()
        expect(tile.locator("img")).not_to_have_attribute("src", frozen)
        expect(tile.locator(".dot")).to_have_class("dot good")


def test_a_wrong_token_is_named_and_asked_for(page, house):
    page.goto(f"{house.url}#/review?label=dog")
    expect(page.locator("#cards .card")).to_have_count(1)
    page.context.clear_cookies()  # as after a restart with another token
    for form in ("#sign-in", ".sign-in"):
        expect(page.locator(form).get_by_text("Wrong token")).to_be_visible()
        page.locator(f"{form} input").fill(TOKEN if form == ".sign-in" else "wrong")
        page.keyboard.press("Enter")
    expect(page.locator("#cards .card")).to_have_count(1)


def test_a_page_on_another_port_can_show_previews_and_cannot_write(page, house):
    content = (
        f'HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<img src="{house.url}previews?source={quote(CAMERA)}">'
    )
    change = {**house.api("areas", source=CAMERA), "areas": {}}
    with tcp_server(lambda connection, *_: connection.sendall(content.encode())) as port:
        page.goto(f"http://127.0.0.1:{port}/", wait_until="domcontentloaded")
        expect(page.locator("img")).to_have_js_property("naturalWidth", 640)
        page.evaluate(
            """([url, change]) => Promise.allSettled(["no-cors", "cors"].map((mode) => fetch(url, {
                mode, method: "POST", credentials: "include", headers: { "X-Lookonce": 1 }, body: JSON.stringify(change)
            })))""",
            [f"{house.url}api/areas/save?source={quote(CAMERA)}", change],
        )
    assert house.api("areas", source=CAMERA)["areas"]["zones"]


def test_firefox_behind_a_proxy_with_tls(house, program, certificate, tmp_path):
    with (
        tls_proxy(program("nginx"), tmp_path, *certificate, house.url) as url,
        firefox(program("firefox-esr"), tmp_path / "profile") as send,
    ):

        def until(selector, condition):
            script = f"const it = document.querySelector(arguments[0]); return Boolean(it && ({condition}))"
            wait_until(lambda: send("ExecuteScript", script=script, args=[selector]), 60)

        send("Navigate", url=f"{url}?token={TOKEN}")
        until(".tile img", "it.naturalWidth === 640")
        (card,) = house.api("visits", label="dog")["visits"]
        send("Navigate", url=f"{url}#/review?visit={card['id']}")
        until("#visit video", "it.src.includes('22-00-03') && it.currentTime > 0")
        until("#visit canvas", f"({HAS_BOXES})(it)")
        for text in ("This is wrong", "Marked wrong"):
            until("#wrong", f"it.textContent === '{text}' && !it.click()")
        until("#wrong", "it.textContent === 'This is wrong'")
