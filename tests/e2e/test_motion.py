"""`motion`: still frames are not detected, and nothing is missed for that."""

import numpy as np
import pytest
import scenes
from running import dropping_camera, model, read_lines, still_camera

FPS = 10
RULES = {"lines": {"door": {"from": [0.5, 0], "to": [0.5, 1]}}}


def run_beside_a_clock(service, folder, camera, detector):
    """Returns the file's lines and its status. A second camera keeps the service up for that."""
    cameras = {"gate": {**camera, "model": "main"}, "clock": still_camera(1, model="idle")}
    running = service({"models": {"main": detector, "idle": model(size="32x32")}, "cameras": cameras}, folder)
    running.until(lambda _: running.camera()["state"] == "ended", timeout=1200)
    status = running.camera()
    running.stop()
    return [line for line in read_lines(folder / "stdout.jsonl") if line["source"] == "gate"], status


def events_of(lines):
    return [event for line in lines for event in line["events"]]


def assert_same_events(actual, expected, slack_ms):
    def story(events):
        return [(e["type"], e["label"], e.get("name"), e.get("direction")) for e in events]

    assert story(actual) == story(expected)
    assert max(abs(a["pts_ms"] - b["pts_ms"]) for a, b in zip(actual, expected, strict=True)) <= slack_ms


def test_tracks_live_through_a_noisy_still_scene_and_a_walker_is_seen(service, tmp_path):
    """A square stands throughout. From 9.3 s a circle comes in, crosses the door, and stops."""
    ground, rng = scenes.background(320, 240), np.random.default_rng(0)

    def frame(index):
        shapes = [scenes.standing("square", 60, 220, 50)]
        if index >= 93:
            shapes.append(scenes.standing("circle", 40 + 24 * min(index - 93, 9), 90, 50))
        return np.clip(scenes.draw(ground, shapes) + rng.normal(0, 4, ground.shape), 0, 255).astype(np.uint8)

    scenes.encode(tmp_path / "scene.mp4", map(frame, range(120)), FPS)
    camera = {"uri": str(tmp_path / "scene.mp4"), **RULES}
    plain, _ = run_beside_a_clock(service, tmp_path / "plain", camera, model())
    lines, status = run_beside_a_clock(service, tmp_path / "gated", {**camera, "motion": True}, model())

    assert [line["frame"] for line in lines] == list(range(120))
    assert all(1 in [each["track_id"] for each in line["detections"]] for line in lines)
    assert [event["type"] for event in events_of(plain)].count("cross") == 1
    assert_same_events(events_of(lines), events_of(plain), slack_ms=300)
    assert status["frames"] + status["still"] == 120
    # Once a second while nothing moves, the walker's ten frames, and a few as it comes to rest.
    assert 10 + 10 <= status["frames"] <= 12 + 10 + 6


def test_a_live_still_scene_is_detected_once_a_second_until_a_reload(service):
    config = {"models": {"shapes": model()}, "cameras": {"gate": dropping_camera(20, motion=True)}}
    running = service(config)
    running.more_frames(3)
    camera = running.camera()
    assert camera["frames"] < 0.15 * (camera["frames"] + camera["still"] + camera["drops"])
    config["cameras"]["gate"]["motion"] = False
    assert running.reload() == ""
    running.more_frames(5)
    still = running.camera()["still"]
    running.more_frames(5)
    assert running.camera()["still"] == still >= camera["still"]


@pytest.mark.slow
def test_people_one_by_one_give_the_same_events(service, data, tmp_path):
    yolo = {"path": str(data / "models" / "onnx" / "yolov8n.onnx"), "classes": ["person"]}
    camera = {"uri": str(data / "video" / "one-by-one-person-detection.mp4"), **RULES}
    plain, _ = run_beside_a_clock(service, tmp_path / "plain", camera, yolo)
    lines, status = run_beside_a_clock(service, tmp_path / "gated", {**camera, "motion": True}, yolo)
    print(f"\n{len(events_of(plain))} events; {status['frames']} of {len(plain)} frames detected")
    assert_same_events(events_of(lines), events_of(plain), slack_ms=1000)
