"""The page, in Chromium; and what its routes give out."""

import json
import os
import re
import shutil
from contextlib import suppress
from itertools import combinations
from urllib.parse import quote

import numpy as np
import pytest
import scenes
import yaml
from cameras import H264, HttpCamera, RtspCamera
from histories import all_events, looped
from instances import head
from onnx_heads import saved
from pycocotools import mask as coco_mask
from running import SAMPLE, cheap_config, eventually, free_port, model, still_camera
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

CAMERA = '<img src=x> "gate" #1/&'
ZONE = "<b>yard</b>: $5"
TOKEN = "a token; with=signs"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
EVERYWHERE = {"all": {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}}
PIXEL = """const [source, x, y] = arguments;
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    const [width, height] = [source.naturalWidth ?? source.width, source.naturalHeight ?? source.height];
    pen.drawImage(source, -x * width, -y * height);
    return [...pen.getImageData(0, 0, 1, 1).data];"""


def config_for(**rules):
    return {
        "models": {"shapes": model()},
        "outputs": [{"type": "clips", "directory": "clips", "before": "1s", "after": "1s"}],
        "http": {"listen": f"127.0.0.1:{free_port()}", "token": TOKEN},
        "cameras": {CAMERA: still_camera(5, **rules)},
    }


class Page:
    """Chromium, which can reach only loopback."""

    def __init__(self, browser):
        self.browser = browser

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def shown(self, selector):
        find = "return [...document.querySelectorAll(arguments[0])].find((node) => node.checkVisibility())"
        return eventually(lambda: self.run(find, selector))

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map((node) => node.innerText)", selector
        )

    def click(self, selector):
        """A list may be drawn anew at any moment."""

        def clicked():
            with suppress(StaleElementReferenceException):
                self.shown(selector).click()
                return True

        eventually(clicked)

    def type(self, selector, text):
        self.shown(selector).clear()
        self.shown(selector).send_keys(text)

    def choose(self, name, value):
        eventually(lambda: value in self.texts(f"#filter [name={name}] option"))
        Select(self.shown(f"#filter [name={name}]")).select_by_visible_text(value)

    def tap(self, x, y):
        canvas = self.shown("canvas")
        self.run("arguments[0].scrollIntoView({block: 'center'})", canvas)
        offset = ((x - 0.5) * canvas.size["width"], (y - 0.5) * canvas.size["height"])
        webdriver.ActionChains(self.browser, duration=0).move_to_element_with_offset(
            canvas, *offset
        ).click().perform()

    def press(self, *keys):
        webdriver.ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    def answer(self, yes):
        question = self.browser.switch_to.alert
        question.accept() if yes else question.dismiss()

    def look(self, path):
        """Saves a screenshot at a desk and on a phone, on which nothing may stick out."""
        for name, size in (("phone", (390, 844)), ("desktop", (1280, 800))):
            self.resize(*size)
            eventually(lambda wide=size[0]: self.run("return document.documentElement.scrollWidth") <= wide)
            self.browser.save_screenshot(f"{path}-{name}.png")

    def check_manners(self, address):
        loaded = self.run("return performance.getEntriesByType('resource').map((each) => each.name)")
        assert loaded and all(name.startswith(address) for name in loaded)
        errors = [entry for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"]
        assert [entry for entry in errors if entry["source"] != "network"] == []
        assert self.run("return document.querySelectorAll('img[src=x], b b, .what b').length") == 0


@pytest.fixture(scope="module")
def chromium():
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in (
        "headless",
        "disable-gpu",
        "disable-dev-shm-usage",
        "no-proxy-server",
        "window-size=1280,900",
    ):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium will not start as root without it
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser


@pytest.fixture
def page(chromium):
    yield Page(chromium)
    chromium.delete_all_cookies()
    chromium.get("about:blank")
    print(chromium.get_log("browser"))  # pytest shows it when the test has failed


def scaled_copies(running):
    return json.loads(running.get("/page/state", **BEARER)[1])["cameras"][0]["scaled_copies"]


def test_with_no_admin_token_a_drawing_is_yaml_to_copy(service, page, tmp_path):
    config = {"history": False} | config_for()
    config["outputs"][0]["events"] = ["enter"]
    running = service(config)
    address = f"http://{config['http']['listen']}/"
    page.resize(390, 844)
    page.browser.get(address)
    page.type("#token", "wrong\n")
    page.shown("#refused")
    page.type("#token", f"{TOKEN}\n")
    page.shown("canvas")
    page.browser.refresh()
    assert page.shown(".camera h2").text == CAMERA, "the token is asked for only once"

    objects = json.loads((SAMPLE / "picture.jsonl").read_text())["objects"]
    x1, y1, x2, y2 = next(each["box"] for each in objects if each["label"] == "circle")
    x, foot = (x1 + x2) / 2 / 640, y2 / 360
    eventually(lambda: page.run(PIXEL, page.shown("canvas"), x, (y1 + y2) / 2 / 360)[0] > 200)

    page.click("button[name=zone]")
    corners = [
        (x - 0.06, foot - 0.12),
        (x + 0.06, foot - 0.12),
        (x + 0.06, foot + 0.02),
        (x - 0.06, foot + 0.02),
    ]
    for corner in corners:
        page.tap(*corner)
    page.type(".sketch [name=rule]", ZONE)
    zone = page.shown(".sketch pre").get_attribute("textContent")
    [drawn] = yaml.safe_load(zone)["zones"].values()
    assert drawn["polygon"] == [pytest.approx(corner, abs=0.02) for corner in corners]
    page.click("button[name=done]")
    page.answer(yes=True)
    page.click("button[name=line]")
    page.press(Keys.UP * 4, Keys.ENTER, Keys.DOWN * 8, Keys.ENTER)
    line = page.shown(".sketch pre").get_attribute("textContent")
    assert yaml.safe_load(line) == {"lines": {"line1": {"from": [0.5, 0.4], "to": [0.5, 0.6]}}}
    page.press(Keys.ESCAPE)
    page.answer(yes=True)

    assert running.reload(running.path.read_text() + zone + line) == ""
    eventually(lambda: re.fullmatch(rf"circle \d entered {re.escape(ZONE)}", page.texts("#events .what")[0]))
    assert len(page.texts("#events li")) == 3, "one entry for each object"
    eventually(
        lambda: "1 inside, 1 today" in page.texts(".counts")[0] and "line1" in page.texts(".counts")[0]
    )
    eventually(lambda: page.shown(".media img").get_property("naturalWidth") == 640)
    page.look(tmp_path / "live")
    page.check_manners(address)


def test_add_a_camera_draw_a_line_and_find_its_event_after_a_restart(service, program, page, tmp_path):
    def passing(step):
        return [scenes.standing("circle", 60 + 20 * step, 150, 56)] * (step < 11) + [
            scenes.standing("square", 50, 236, 48)
        ]

    source = looped(tmp_path / "scene", map(passing, range(16)), fps=5)
    config = config_for() | {"cameras": {}}
    config["http"] = {"listen": config["http"]["listen"], "admin_token": TOKEN}
    config["outputs"][0]["before"] = "2s"
    running, address = service(config), f"http://{config['http']['listen']}/"
    page.resize(1280, 800)
    page.browser.get(address)
    with RtspCamera(program, f"{source} ! jpegdec ! identity sync=true ! {H264} name=pay0") as camera:
        page.click("#add")
        page.type("#settings [name=camera]", CAMERA)
        page.type("#settings [name=uri]", "/etc/hostname\n")
        page.type("#admin input", "wrong\n")
        page.shown("#admin .problem")
        page.type("#admin input", f"{TOKEN}\n")
        assert "such as a file" in page.shown("#settings .problem").text
        page.type("#settings [name=uri]", f"{camera.start().uri}\n")
        eventually(lambda: page.run(PIXEL, page.shown("canvas"), 50 / 320, 215 / 240)[0] > 200)

        page.click("button[name=line]")
        page.tap(0.5, 0.1)
        page.tap(0.5, 0.9)
        for field, text in {"rule": ZONE, "left": "in", "right": "out"}.items():
            page.type(f".sketch [name={field}]", text)
        page.click("button[name=done]")
        page.answer(yes=False)
        page.look(tmp_path / "drawing")
        page.click(".sketch [name=save]")

        event = eventually(lambda: all_events(running, type="cross"))[-1]
        assert (event["label"], event["direction_name"]) == ("circle", "in")
        told = f"circle {event['track_id']} crossed {ZONE} (in)"
        eventually(lambda: told in page.texts("#events .what"))
        page.look(tmp_path / "live")
        page.click("button[name=fill]")
        eventually(lambda: page.shown(".camera").size["width"] == page.run("return innerWidth"))
        page.click("button[name=fill]")
        running.stop()

    running.start()
    page.click("nav [href='#review']")
    for name, value in {"period": "Last 7 days", "camera": CAMERA, "label": "square"}.items():
        page.choose(name, value)
    eventually(lambda: [text.split()[0] for text in page.texts("#visits .what")] == ["square"])
    page.shown("#chart .empty")
    page.choose("label", "circle")
    page.choose("name", ZONE)
    crossings = all_events(running, type="cross")
    eventually(lambda: len(page.texts("#visits .what")) == len({each["track_id"] for each in crossings}))
    page.click(".columns button:enabled")  # From the week to the event's day,
    eventually(lambda: page.texts("#chart h2") == ["Counts by the hour"])
    page.click(".columns button:enabled")  # and to its hour.
    eventually(lambda: len(page.texts(".columns button")) == 1 and page.texts("#visits .what")[-1:] == [told])
    assert re.fullmatch(rf"{re.escape(ZONE)} · in\s*[1-9]", page.texts(".legend li")[0])
    page.look(tmp_path / "review")

    picture = page.shown("#visits li:last-child img")
    eventually(lambda: picture.get_property("naturalWidth") == 320)
    assert picture.get_attribute("src").endswith(event["snapshot"])
    assert max(page.run(PIXEL, picture, x / 320, 122 / 240)[0] for x in (180, 220)) > 200, (
        "just past the line"
    )
    page.run("document.querySelector('video').onseeked = ({target}) => (window.began = target.currentTime)")
    page.shown("#visits li:last-child .media").send_keys(Keys.ENTER)
    began = eventually(lambda: page.run("return window.began"))
    assert began == pytest.approx(event["clip_offset_ms"] / 1000 - 0.5, abs=0.3)
    eventually(lambda: page.shown("video").get_property("currentTime") > began)
    page.look(tmp_path / "player")
    page.press(Keys.ESCAPE)

    page.click("nav [href='#live']")
    page.click(".counts button")
    assert page.shown(".sketch [name=right]").get_property("value") == "out"
    page.click(".sketch [name=remove]")
    page.answer(yes=True)
    page.click("#changes summary")
    eventually(
        lambda: camera.uri in page.texts("#changes pre")[0] and ZONE not in page.texts("#changes pre")[0]
    )
    page.click("#changes button")
    page.answer(yes=True)
    page.shown("#no-cameras")
    page.check_manners(address)


def test_another_sites_page_can_change_nothing(service, page):
    config = cheap_config(http={"listen": f"127.0.0.1:{free_port()}", "token": TOKEN, "admin_token": "admin"})
    running, address = service(config), f"http://{config['http']['listen']}/"
    page.browser.get(address)
    page.type("#token", f"{TOKEN}\n")
    page.shown("canvas")
    attempt = """const [address, done] = arguments;
        const headers = { Authorization: "Bearer admin" };
        fetch(`${address}api/v1/cameras/gate`, { method: "DELETE", credentials: "include", headers })
          .then((answer) => done(answer.status), () => done("blocked"));"""
    with HttpCamera(None, files={"other.html": b"<html></html>"}) as other:
        page.browser.get(f"http://{other.address}/other.html")
        assert page.browser.execute_async_script(attempt, address) == "blocked"
    assert running.status()["changes"] == []
    page.browser.get(address)
    assert page.browser.execute_async_script(attempt, address) == 204, (
        "from its own page, that is a sound request"
    )


def test_labels_in_a_crowd_do_not_cover_each_other(service, page):
    config = cheap_config(http={"listen": f"127.0.0.1:{free_port()}"})
    service(config)
    page.browser.get(f"http://{config['http']['listen']}/")
    tags = page.browser.execute_async_script("""const [done] = arguments;
        import("./page/paint.js").then(({ Painter }) => {
          const [painter, tags] = [new Painter(document.createElement("canvas"), 640, 360), []];
          painter.pen.fillRect = (x, y, width, height) => tags.push([x, y, x + width, y + height]);
          for (let id = 1; id <= 20; id++)
            painter.object({ label: "person", track_id: id }, [id / 30, 0.4, id / 30 + 0.1, 0.8], []);
          painter.placeTags();
          done(tags);
        });""")
    assert len(tags) == 20 and not any(scenes.touches(a, b, 0) for a, b in combinations(tags, 2))


def test_masks_keypoints_and_corners_are_painted(service, page, tmp_path):
    config = cheap_config(http={"listen": f"127.0.0.1:{free_port()}"})
    config["models"] = {"shapes": {"path": str(saved(tmp_path, head, task="segment")), "score": 0.6}}
    config["cameras"] = {"gate": still_camera(2)}
    service(config)
    address = f"http://{config['http']['listen']}/"
    page.browser.get(address)
    page.run("""const pen = CanvasRenderingContext2D.prototype, fill = pen.fillRect;
        pen.fillRect = function (...sides) {
          window.tinted ||= this.globalAlpha === 0.45;
          fill.apply(this, sides);
        };""")
    eventually(lambda: page.run("return window.tinted"))

    def painted(detection):
        script = """const [detection, done] = arguments;
            Promise.all([import("./page/paint.js"), import("./page/shapes.js")]).then(([paint, shapes]) => {
              const painter = new paint.Painter(document.createElement("canvas"), 60, 40);
              shapes.paintShapes(painter, detection, { width: 60, height: 40 });
              done([...painter.pen.getImageData(0, 0, 60, 40).data]);
            });"""
        return np.reshape(page.browser.execute_async_script(script, detection), (40, 60, 4))[..., 3] > 0

    mask = np.random.default_rng(0).random((40, 60)) > 0.7
    mask[:, 20:30], mask[:, 40:50] = True, False
    counts = coco_mask.encode(np.asfortranarray(mask))["counts"].decode()
    assert (painted({"mask": {"size": [40, 60], "counts": counts}}) == mask).all()
    points = painted({"keypoints": [[10, 30, 0.9], [50, 10, 0.2]]})
    assert points[30, 10] and not points[10, 50]
    outline = painted({"corners": [[30, 0], [50, 20], [30, 40], [10, 20]]})
    assert outline[10, 40] and not outline[20, 30] and not outline[0, 10]
    page.check_manners(address)


def test_a_picture_is_copied_only_when_asked_for(service):
    running = service(config_for() | {"outputs": []})
    running.more_frames(3, CAMERA)
    assert scaled_copies(running) == 0
    body = eventually(lambda: running.get(f"/page/picture?camera={quote(CAMERA, safe='')}", **BEARER)[1])
    line, _, jpeg = body.partition(b"\n")
    assert len(json.loads(line)["detections"]) == 3 and jpeg.startswith(b"\xff\xd8")
    copies = scaled_copies(running)
    running.more_frames(3, CAMERA)
    assert scaled_copies(running) == copies > 0


def test_only_clips_are_served_and_only_with_the_token(service, tmp_path):
    running = service(config_for(zones=EVERYWHERE))
    [snapshot, *_] = eventually(lambda: list((tmp_path / "clips").glob("*.jpg")))
    route = f"/clips/{snapshot.name}"
    assert running.get(route, **BEARER) == (200, snapshot.read_bytes())
    whole = snapshot.read_bytes()
    parts = {"2-5": whole[2:6], "9-": whole[9:], "-3": whole[-3:], "0-99999999": whole, "-99999999": whole}
    for asked, part in parts.items():
        assert running.get(route, Range=f"bytes={asked}", **BEARER) == (206, part)
    for asked in ("0-1,4-5", "5-2", "-", "1--2", f"{10**30}-"):
        assert running.get(route, Range=f"bytes={asked}", **BEARER) == (200, whole)
    assert running.get(route, Range=f"bytes={len(whole)}-", **BEARER) == (416, b"")
    assert running.get("/")[0] == 200
    for path in (route, "/counts", "/page/state", f"/page/picture?camera={quote(CAMERA, safe='')}"):
        assert running.get(path)[0] == 401

    outside = tmp_path / "outside.jpg"
    outside.write_text("not a clip")
    (tmp_path / "clips" / "notes.jpg").write_text("not a clip")
    snapshot.unlink()
    snapshot.symlink_to(outside)
    names = [
        "",
        "notes.jpg",
        "../outside.jpg",
        "..%2Foutside.jpg",
        "%2e%2e/outside.jpg",
        outside,
        snapshot.name,
    ]
    for name in [*names, f"{snapshot.name}%00", f"{snapshot.name}/../../outside.jpg"]:
        assert running.get(f"/clips/{name}", **BEARER)[0] == 404, name
