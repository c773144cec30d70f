"""Zones, lines and counts, from video with known answers to the service's output."""

import json
import math
from collections import Counter
from datetime import datetime

import pytest
import scenes
from cameras import HttpCamera
from running import SAMPLE, blank_camera, eventually, free_port, model, read_lines, still_camera

FPS = 20
RULES = {
    "zones": {"yard": {"polygon": [[0.3, 0], [0.7, 0], [0.7, 0.4], [0.3, 0.4]], "dwell": "2s"}},
    "lines": {"door": {"from": [0.5, 0], "to": [0.5, 1]}},
}
EVERYWHERE = {"all": {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}}


def shapes_at(frame):
    """320x240. Each boundary is passed half-way between an odd frame and an even one.

    The circle is in the yard from frame 10 to 70, with a rest, and crosses the door at 54. The square crosses
    the other way at 20, below the yard. The triangle reaches the door at 22, trembles on it, and goes on.
    """
    circle = 96 + 4 * (min(frame, 20) + max(frame - 48, 0) - 9.5)
    square = 160 - 6 * (min(frame, 38) - 19.5)
    trembling = 6 * math.sin(frame) if 24 < frame < 60 else 0
    triangle = 160 + 4 * (min(frame, 22) + max(frame - 60, 0) - 21.5) + trembling
    return [
        scenes.standing("circle", circle, 70, 48),
        scenes.standing("triangle", triangle, 150, 48),
        scenes.standing("square", square, 228, 48),
    ]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "scene.mp4"
    scenes.write_video(path, map(shapes_at, range(80)), fps=FPS)
    return path


@pytest.fixture
def run(service, tmp_path):
    """Runs one file to its end, and returns its events, each with its time in the file as "at"."""

    def events(camera, detector=None):
        output = tmp_path / "lines.jsonl"
        output.unlink(missing_ok=True)
        config = {
            "models": {"only": detector or model()},
            "cameras": {"gate": camera},
            "outputs": [{"type": "jsonl", "path": str(output)}],
        }
        running = service(config, wait=False)
        assert running.process.wait(600) == 0
        lines = read_lines(output)
        assert all(box["track_id"] > 0 for line in lines for box in line.get("detections", []))
        start = datetime.fromisoformat(lines[0]["time"].rstrip("Z"))
        found = [event for line in lines for event in line.get("events", [line])]
        return [
            e | {"at": (datetime.fromisoformat(e["time"].rstrip("Z")) - start).total_seconds()} for e in found
        ]

    return events


def story(events):
    return [
        (
            event["type"],
            event["label"],
            event.get("direction"),
            event.get("duration_ms"),
            round(event["at"] * FPS),
        )
        for event in events
        if event["type"] in ("enter", "dwell", "leave", "cross")
    ]


@pytest.mark.parametrize("limit", [{}, {"fps": FPS / 2}], ids=["every frame", "half the frames"])
def test_counts_and_times_are_exact(run, video, limit):
    events = run({"uri": str(video), **RULES, **limit})
    assert story(events) == [
        ("enter", "circle", None, None, 10),
        ("cross", "square", "right", None, 20),
        ("cross", "triangle", "left", None, 22),
        ("dwell", "circle", None, 2000, 50),
        ("cross", "circle", "left", None, 54),
        ("leave", "circle", None, 3000, 70),
    ]
    kinds = Counter(event["type"] for event in events)
    assert (kinds["appear"], kinds["disappear"], kinds["occupancy"]) == (3, 3, 2)


def test_a_mask_hides_what_stands_in_it(run, video):
    events = run({"uri": str(video), **RULES, "masks": [[[0, 0.4], [1, 0.4], [1, 1], [0, 1]]], "fps": 5})
    assert {event["label"] for event in events} == {"circle"}


def test_filters_set_a_threshold_and_sizes_for_each_class(service, saccade):
    def found(filters, **options):
        camera = {"uri": str(SAMPLE / "picture.jpg"), "filters": filters}
        running = service({"models": {"m": model(**options)}, "cameras": {"gate": camera}}, wait=False)
        assert running.process.wait(60) == 0
        line = [line for line in read_lines(running.folder / "stdout.jsonl") if "detections" in line][-1]
        return line["height"], {box["label"]: box for box in line["detections"]}

    height, boxes = found({})
    x1, y1, x2, y2 = boxes["circle"]["box"]
    size = max(x2 - x1, y2 - y1) / height
    for circle, kept in (
        ({"min_size": size - 0.01, "max_size": size + 0.01}, True),
        ({"min_size": size + 0.01}, False),
        ({"max_size": size - 0.01}, False),
        ({"score": 1}, False),
    ):
        assert set(found({"circle": circle})[1]) == {"square", "triangle"} | ({"circle"} if kept else set())
    only = found({"circle": {"score": 0.5}}, score=1)[1]
    assert set(only) == {"circle"} and only["circle"]["track_id"] == 1


def test_a_parked_object_is_counted_once_through_restarts_and_leaves_when_it_is_gone(service):
    zones = {"all": EVERYWHERE["all"] | {"dwell": "1s"}}
    config = {
        "models": {"shapes": model(classes=["circle"])},
        "cameras": {"gate": still_camera(5, parks=True, zones=zones, tracker={"lost_after": "1s"})},
    }
    running = service(config)

    def lines():
        return read_lines(running.folder / "stdout.jsonl")

    def events():
        return [event for line in lines() for event in line.get("events", [line])]

    parked = running.state / "parked.json"
    eventually(lambda: parked.exists() and '"dwelt": true' in parked.read_text())
    for end in (running.kill, running.stop):
        end()
        running.start()
        running.more_frames(8)
    running.stop()
    assert [event["type"] for event in events()] == ["appear", "enter", "occupancy", "dwell"]
    assert {box["track_id"] for line in lines() for box in line["detections"]} == {1}

    config["cameras"]["gate"]["gstreamer"] = blank_camera(5)["gstreamer"]
    running.save()
    running.start()
    eventually(lambda: len(events()) == 7)
    leave, occupancy, disappear = events()[4:]
    assert (leave["type"], leave["track_id"], occupancy["count"]) == ("leave", 1, 0)
    assert disappear["duration_ms"] == leave["duration_ms"] > 4000
    running.stop()
    assert json.loads(parked.read_text()) == {"version": 1, "parked": []}

    parked.write_text('{"version": 1, "parked": [{"source": "gate", "box": [1]}]}')
    running.start()
    assert "parked.json is damaged" in running.log()


def test_counts_survive_a_kill_and_a_restart(service):
    config = {
        "models": {"shapes": model(classes=["circle"])},
        "cameras": {"gate": still_camera(5, zones=EVERYWHERE)},
        "http": {"listen": f"127.0.0.1:{free_port()}"},
    }
    running = service(config)
    eventually((running.state / "counts.json").exists)
    running.kill()
    running.start()
    expected = {"source": "gate", "type": "enter", "name": "all", "label": "circle", "total": 2}
    eventually(lambda: json.loads(running.get("/counts")[1])[0].items() >= expected.items())


@pytest.mark.slow
def test_a_silent_cameras_zones_are_emptied(service):
    with HttpCamera((SAMPLE / "picture.jpg").read_bytes()) as camera:
        cameras = {
            "gate": {"uri": camera.uri, "fps": 5, "zones": EVERYWHERE, "tracker": {"parked_for": "1s"}}
        }
        address = f"127.0.0.1:{free_port()}"
        running = service({"models": {"shapes": model()}, "cameras": cameras, "http": {"listen": address}})

        def occupancy():
            return json.loads(running.get("/page/state")[1])["cameras"][0]["zones"][0]["occupancy"]

        eventually(lambda: occupancy() == 3)
        picture, camera.picture = camera.picture, None
        eventually(lambda: occupancy() == 0, interval=1)
        camera.picture = picture  # a file of frames gets the events with the next one
        eventually(lambda: (running.folder / "stdout.jsonl").read_text().count('"type":"leave"') == 3)


# The times in the next three tests are model-labelled, from contact sheets of the videos.


def test_people_who_hide_each_other_in_a_shop(run, data):
    camera = {
        "uri": str(data / "video/Retail02_short.mp4"),
        "fps": 5,
        "lines": {"aisle": {"from": [0.36, 0.5], "to": [0.58, 0.66]}},
    }
    events = run(camera, model(path=str(data / "models/onnx/yolov8n.onnx"), classes=["person"], threads=2))
    crossings = [event for event in events if event["type"] == "cross"]
    assert [event["direction"] for event in crossings] == ["right", "right", "left", "right", "right"]
    assert [event["at"] for event in crossings] == pytest.approx([0.8, 4.8, 8.4, 9.2, 17], abs=0.8)
    assert sum(event["type"] == "appear" for event in events) <= 18


@pytest.mark.slow
def test_four_cars(run, data):
    """No `classes`: from overhead, COCO detectors mostly take the white cars for cell phones."""
    camera = {
        "uri": str(data / "video/car-detection.mp4"),
        "lines": {"road": {"from": [0, 0.55], "to": [1, 0.55]}},
    }
    detector = model(path=str(data / "models/onnx/yolov8n.onnx"), size="320x192")
    crossings = [event for event in run(camera, detector) if event["type"] == "cross"]
    assert [event["direction"] for event in crossings] == ["left", "right", "left", "right"]
    assert [event["at"] for event in crossings] == pytest.approx([6.9, 15.9, 17.5, 26.2], abs=0.5)


@pytest.mark.slow
def test_six_people_at_a_table(run, data):
    camera = {
        "uri": str(data / "video/one-by-one-person-detection.mp4"),
        "zones": {
            "table": {"polygon": [[0.42, 0.6], [0.74, 0.6], [0.74, 0.97], [0.42, 0.97]], "dwell": "14s"}
        },
        "lines": {"exit": {"from": [0.85, 0.4], "to": [0.85, 1]}},
    }
    events = run(
        camera, model(path=str(data / "models/onnx/yolov8n.onnx"), size="320x192", classes=["person"])
    )

    def times(kind):
        return [event["at"] for event in events if event["type"] == kind]

    departures = pytest.approx([19, 44, 69, 86, 118.7, 135.2], abs=1)
    assert times("enter") == pytest.approx([7.3, 24, 52, 76, 94, 125.5], abs=1)
    assert times("dwell") == pytest.approx([38, 66, 108], abs=1)
    assert times("leave") == departures
    assert times("cross") == departures
    assert len(times("appear")) == 6
