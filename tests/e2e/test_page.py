"""The page, in Chromium; and what its routes give out."""

import json
import os
import shutil
from urllib.parse import quote

import pytest
import yaml
from running import PATIENCE, SAMPLE, eventually, free_port, model, still_camera
from selenium import webdriver
from selenium.webdriver.common.by import By

CAMERA = '<img src=x> "gate" #1/&'
ZONE = "<b>yard</b>: $5"
TOKEN = "a token; with=signs"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
EVERYWHERE = {"all": {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}}


def config_for(**rules):
    return {
        "models": {"shapes": model()},
        "outputs": [{"type": "clips", "directory": "clips", "before": "1s", "after": "1s"}],
        "http": {"listen": f"127.0.0.1:{free_port()}", "token": TOKEN},
        "cameras": {CAMERA: still_camera(5, **rules)},
    }


@pytest.fixture
def phone():
    """Chromium with a phone's screen. It can reach only loopback."""
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in ("headless", "disable-gpu", "disable-dev-shm-usage", "no-proxy-server"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium will not start as root without it
    options.add_experimental_option(
        "mobileEmulation", {"deviceMetrics": {"width": 390, "height": 844, "pixelRatio": 1}}
    )
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.implicitly_wait(PATIENCE)
        yield browser
        print(browser.get_log("browser"))  # pytest shows it when the test has failed


def scaled_copies(running):
    return json.loads(running.get("/page/state", **BEARER)[1])["cameras"][0]["scaled_copies"]


def test_draw_a_zone_and_see_its_event(service, phone, tmp_path):
    config = config_for()
    config["outputs"][0]["events"] = ["enter"]
    running = service(config)
    address = f"http://{config['http']['listen']}/"

    def shown(selector):
        node = phone.find_element(By.CSS_SELECTOR, selector)
        eventually(node.is_displayed)
        return node

    def tap(x, y):
        canvas = shown("canvas")
        offset = ((x - 0.5) * canvas.size["width"], (y - 0.5) * canvas.size["height"])
        webdriver.ActionChains(phone, duration=0).move_to_element_with_offset(
            canvas, *offset
        ).click().perform()

    phone.get(address)
    shown("#token").send_keys("wrong\n")
    shown("#refused")
    shown("#token").send_keys(f"{TOKEN}\n")
    shown("canvas")
    phone.refresh()
    assert shown(".camera h2").text == CAMERA, "the token is asked for only once"

    objects = json.loads((SAMPLE / "picture.jsonl").read_text())["objects"]
    x1, y1, x2, y2 = next(each["box"] for each in objects if each["label"] == "circle")
    x, foot = (x1 + x2) / 2 / 640, y2 / 360
    pixel = """const [canvas, x, y] = arguments;
        return [...canvas.getContext("2d").getImageData(x * canvas.width, y * canvas.height, 1, 1).data];"""
    eventually(lambda: phone.execute_script(pixel, shown("canvas"), x, (y1 + y2) / 2 / 360)[0] > 200)

    shown("button[name=zone]").click()
    corners = [
        (x - 0.06, foot - 0.12),
        (x + 0.06, foot - 0.12),
        (x + 0.06, foot + 0.02),
        (x - 0.06, foot + 0.02),
    ]
    for corner in corners:
        tap(*corner)
    shown(".sketch input").clear()
    shown(".sketch input").send_keys(ZONE)
    zone = shown(".sketch pre").get_attribute("textContent")
    [drawn] = yaml.safe_load(zone)["zones"].values()
    assert drawn["polygon"] == [pytest.approx(corner, abs=0.02) for corner in corners]
    phone.save_screenshot(tmp_path / "drawing.png")
    shown("button[name=done]").click()
    shown("button[name=line]").click()
    tap(0.5, 0.1)
    tap(0.5, 0.9)
    line = shown(".sketch pre").get_attribute("textContent")
    shown("button[name=done]").click()

    assert running.reload(running.path.read_text() + zone + line) == ""
    link = shown("#events .media:not([hidden])")
    assert shown("#events .what").text.startswith("circle ")
    assert shown("#events .what").text.endswith(f" entered {ZONE}")
    eventually(lambda: "1 inside, 1 today" in shown(".counts").text and "line1" in shown(".counts").text)
    eventually(lambda: shown(".media img").get_property("naturalWidth") == 640)
    phone.save_screenshot(tmp_path / "event.png")
    assert phone.execute_script("return document.documentElement.scrollWidth") <= 390

    eventually(lambda: any(b"mfra" in path.read_bytes() for path in (tmp_path / "clips").glob("*.mp4")))
    link.click()
    eventually(lambda: shown("video").get_property("currentTime") > 0)
    assert shown("video").get_property("videoWidth") == 640
    loaded = phone.execute_script("return performance.getEntriesByType('resource').map((each) => each.name)")
    assert loaded and all(name.startswith(address) for name in loaded)
    errors = [entry for entry in phone.get_log("browser") if entry["level"] == "SEVERE"]
    assert [entry for entry in errors if entry["source"] != "network"] == []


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
    [snapshot] = eventually(lambda: list((tmp_path / "clips").glob("*.jpg")))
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
