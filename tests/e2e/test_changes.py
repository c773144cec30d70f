"""Changes over HTTP: what they do, and what they may not."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
import yaml
from cameras import HttpCamera
from faults import fill
from histories import DOOR
from running import SAMPLE, blank_camera, cheap_config, eventually, free_port

ADMIN = {"Authorization": "Bearer the admin's"}
TRIANGLE = [[0, 0], [1, 0], [1, 1]]
PICTURE = (SAMPLE / "picture.jpg").read_bytes()


def changeable(**more):
    return cheap_config(http={"listen": f"127.0.0.1:{free_port()}", "admin_token": "the admin's"}, **more)


def path_of(name):
    return f"/api/v1/cameras/{quote(name, safe='')}"


def shown(running, name="gate"):
    return json.loads(running.get(path_of(name))[1])


def put(running, name, keys, status=200):
    response = running.ask(
        "PUT", path_of(name), keys if isinstance(keys, bytes) else json.dumps(keys), **ADMIN
    )
    assert response.status == status, (keys, response.body)
    return json.loads(response.body)


def changes(running):
    return yaml.safe_load(running.get("/api/v1/changes")[1])["cameras"]


def names(running):
    return sorted(camera["name"] for camera in running.status()["cameras"])


@pytest.fixture
def camera():
    with HttpCamera(PICTURE) as server:
        yield server


def test_changes_are_kept_beside_the_file_and_can_be_undone(service, saccade, camera):
    own = {
        "gate": blank_camera(zones={"yard": {"polygon": TRIANGLE}, "old": {"polygon": TRIANGLE}}),
        "shed": blank_camera(),
    }
    running = service(changeable(cameras=own))
    file, odd = running.path.read_bytes(), 'a/b "é" $1'
    running.more_frames(2)
    frames = running.camera()["frames"]

    keys = shown(running)
    assert keys == {"zones": own["gate"]["zones"]}
    del keys["zones"]["old"]
    keys |= {
        "lines": {"$door": DOOR["door"] | {"names": {"left": "in $$", "right": "1"}}},
        "masks": [TRIANGLE],
    }
    assert put(running, "gate", keys) == keys == shown(running)
    assert running.camera()["frames"] >= frames and "mask" in running.camera()["stages"], "it stayed open"
    assert put(running, odd, {"uri": camera.uri, "fps": 2}, 201) == {"uri": camera.uri, "fps": 2}
    assert running.get(path_of("shed"), "DELETE", **ADMIN)[0] == 204
    running.more_frames(1, odd)

    running.kill()
    running.start()
    assert names(running) == [odd, "gate"] and shown(running) == keys and running.path.read_bytes() == file
    line = DOOR["door"] | {"names": {"left": "in $$$$", "right": "1"}}
    assert changes(running) == {
        odd: {"uri": camera.uri, "fps": 2},
        "gate": {"zones": {"old": None}, "lines": {"$door": line}, "masks": [TRIANGLE]},
        "shed": None,
    }
    assert "shed:  # removed" in saccade("check", running.path).stdout
    assert "camera gate: changed over HTTP" in saccade("status", running.path).stdout

    running.config["cameras"]["gate"]["zones"]["later"] = {"polygon": TRIANGLE}
    running.save()
    assert running.get(f"/api/v1/changes?camera={quote(odd)}", "DELETE", **ADMIN)[0] == 204
    assert names(running) == ["gate"] and "later" not in shown(running)["zones"], "nobody asked for a reload"
    assert running.reload() == "" and set(shown(running)["zones"]) == {"yard", "later"}
    assert running.get("/api/v1/changes?camera=", "DELETE", **ADMIN)[0] == 404
    assert running.get("/api/v1/changes", "DELETE", **ADMIN)[0] == 204
    assert names(running) == ["gate", "shed"] and running.status()["changes"] == []
    assert not (running.state / "changes.json").exists()


def test_a_service_may_start_with_no_camera_and_take_changes_at_once(service):
    config = changeable()
    del config["cameras"]
    running = service(config)
    uri, wanted = f"rtsp://127.0.0.1:{free_port()}/", [f"c{number}" for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: put(running, name, {"uri": uri}, 201), wanted))
    assert names(running) == wanted == sorted(changes(running))
    assert running.get("/api/v1/changes", "DELETE", **ADMIN)[0] == 204
    running.stop()


def test_a_mistake_changes_nothing(service, camera, tmp_path):
    running = service(changeable(), env={"SECRET": "sesame"})
    own = tmp_path / "own.jpg"
    own.write_bytes(PICTURE)
    good = {"uri": camera.uri, "lines": DOOR}
    mistakes = [
        ({"gstreamer": "videotestsrc"}, "pipeline"),
        (good | {"uri": str(own)}, "such as a file"),
        (good | {"uri": own.name}, "such as a file"),
        (good | {"uri": f"FILE://{own}"}, "such as a file"),
        (good | {"uri": f"v4l2://{own}"}, "such as a file"),
        (good | {"uri": f"v4l2:///dev/video0/../..{own}"}, "such as a file"),
        (good | {"record_uri": str(own)}, "such as a file"),
        (good | {"uri": camera.uri + "?${SECRET}"}, "VARIABLE"),
        (good | {"password": "$${SECRET}"}, "VARIABLE"),
        (good | {"zones": {"z": {"polygon": TRIANGLE, "classes": ["${SECRET}"]}}}, "VARIABLE"),
        (good | {"<<": {"gstreamer": "videotestsrc"}}, "unknown key"),
        (good | {"fsp": 5}, "did you mean 'fps'"),
        (good | {"model": "other"}, "no model is named"),
        (good | {"zones": {"z": {"polygon": TRIANGLE, "classes": ["cirle"]}}}, "did you mean 'circle'"),
        (good | {"zones": {"z": {"polygon": [[0, 0], [1, 1], [1, 0], [0, 1]]}}}, "crosses itself"),
        (good | {"zones": {"z" * 129: {"polygon": TRIANGLE}}}, "128 bytes"),
        (good | {"zones": []}, "expected a map"),
        ([good], "not a JSON object"),
        (b'{"fps": 1, "fps": 2}', "twice"),
        (b'{"password": "sesame', "not JSON"),
        (b'{"a":' + b"[" * 100_000, "nested"),
    ]
    for name in ("gate", "new"):
        for keys, words in mistakes:
            error = put(running, name, keys, 400)["error"]
            assert words in error and "sesame" not in error
    assert "'uri' is missing" in put(running, "new", {}, 400)["error"]
    put(running, "", good, 400)
    assert running.ask("PUT", path_of("gate"), **ADMIN, **{"Content-Length": "262145"}).status == 413
    status = running.status()
    assert names(running) == ["gate"] and status["changes"] == [] and status["reloads"]["failed"] == 0
    assert not (running.state / "changes.json").exists()


def test_a_password_is_neither_shown_nor_sent_to_a_new_address(service, saccade):
    with HttpCamera(PICTURE, "viewer:se$same") as first, HttpCamera(PICTURE, "viewer:se$same") as second:
        cameras = {
            "gate": {"uri": first.uri, "username": "viewer", "password": "${PASSWORD}", "fps": 2},
            "inline": {"uri": first.uri.replace("//", "//viewer:se$$same@"), "fps": 2},
        }
        running = service(changeable(cameras=cameras), env={"PASSWORD": "se$same"})
        for name in cameras:
            assert "same" not in json.dumps(shown(running, name))
            put(running, name, shown(running, name) | {"rotate": 180})  # That opens it again.
            running.more_frames(1, name)
        assert changes(running) == {name: {"rotate": 180} for name in cameras}

        keys, inline = shown(running), shown(running, "inline")
        put(running, "gate", keys | {"record_uri": second.uri}, 400)
        put(running, "gate", keys | {"uri": second.uri, "password": "***"}, 400)
        put(running, "inline", {"uri": inline["uri"].replace(first.address, second.address)}, 400)
        put(running, "gate", keys | {"uri": second.uri})
        for _ in range(2):
            eventually(lambda: running.camera()["error"])
            assert running.camera()["frames"] == 0, "the second camera would have taken the password"
            running.kill()
            running.start()

        put(running, "gate", shown(running) | {"password": "se$same"})
        put(running, "gate", shown(running) | {"rotate": 90})
        running.more_frames(1)
        assert (running.state / "changes.json").stat().st_mode & 0o077 == 0
        told = [running.get(path)[1].decode() for path in ("/api/v1/changes", "/status", path_of("gate"))]
        checked = saccade("check", running.path, env=os.environ | {"PASSWORD": "x"})
        assert not any("same" in text for text in (*told, checked.stdout, running.log()))


def test_changes_that_no_longer_fit_the_file_are_named(service, saccade):
    running = service(changeable(cameras={"gate": blank_camera(), "shed": blank_camera()}))
    put(running, "gate", {"model": "shapes"})
    put(running, "shed", {"fps": 1})
    del running.config["cameras"]["shed"]
    assert running.reload() == "" and names(running) == ["gate"]
    running.config["models"] = {"renamed": running.config["models"]["shapes"]}
    error = running.reload()
    assert "as changed over HTTP: cameras.gate.model" in error and "changes.json" in error
    (running.state / "changes.json").write_text('{"version": 1, "cameras"')
    assert "changes.json: it is not JSON" in saccade("check", running.path, status=2).stderr


def test_a_change_that_cannot_be_saved_is_not_made(service, mounts, tmp_path):
    disk = mounts.disk(tmp_path / "state", "1m")
    running = service(changeable(), wrapper=mounts.wrapper, wait=False)
    running.state = disk
    running.until(lambda status: status)
    fill(disk)
    assert "No space" in put(running, "gate", {"lines": DOOR}, 503)["error"]
    assert shown(running) == {} and running.reload() == ""
