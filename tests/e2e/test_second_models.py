"""`then`: classifiers and detectors on crops; and `blur`."""

import io
import json
import math

import cv2
import numpy as np
import pytest
import scenes
from onnx_oracle import Sketch, run_reference
from PIL import Image
from running import SAMPLE, dropping_camera, eventually, free_port, model, read_lines, still_camera

COLOUR = model(path=str(SAMPLE / "sample-colour.yaml"))
COLOURS = {"circle": "red", "square": "yellow", "triangle": "blue"}
RED, GREEN = (225, 70, 55), (60, 210, 80)


def config_with(second, *cameras, classes=(), **more):
    then = {"then": {"extra": {"model": "second", "classes": list(classes)}}, "model": "shapes"}
    named = {name: camera | then for name, camera in zip(["gate", "yard"], cameras, strict=False)}
    return {"models": {"shapes": model(), "second": second}, "cameras": named, **more}


@pytest.fixture
def run(service, tmp_path):
    def lines(config):
        (tmp_path / "stdout.jsonl").unlink(missing_ok=True)
        running = service(config, wait=False)
        assert running.process.wait(600) == 0, running.log()
        return read_lines(tmp_path / "stdout.jsonl")

    return lines


@pytest.fixture
def picture(tmp_path):
    Image.fromarray(scenes.picture(seed=1)[0]).save(tmp_path / "picture.png")
    return tmp_path / "picture.png"


def pixels_of(box):
    return math.floor(box[0]), math.floor(box[1]), math.ceil(box[2]), math.ceil(box[3])


def test_a_classifiers_answers_are_on_every_detection_and_event_of_two_cameras(run):
    clip = {"uri": str(SAMPLE / "clip.mp4"), "lines": {"door": {"from": [0.5, 0], "to": [0.5, 1]}}}
    lines = run(config_with({**COLOUR, "batch": 4}, clip, clip, classes=["circle", "square"]))
    for name in ("gate", "yard"):
        assert [line["frame"] for line in lines if line["source"] == name] == list(range(50))
    events = [event for line in lines for event in line["events"]]
    assert {event["type"] for event in events} == {"appear", "cross", "disappear"}
    for each in events + [found for line in lines for found in line["detections"]]:
        if each["label"] == "triangle":
            assert "attributes" not in each
        else:
            assert each["attributes"]["extra"]["label"] == COLOURS[each["label"]]
            assert 0.9 < each["attributes"]["extra"]["score"] <= 1


def test_a_second_detector_finds_in_a_crop_what_it_finds_in_those_pixels(run, saccade, sample, picture):
    (line,) = run(config_with(model(score=0.001), {"uri": str(picture)}))
    assert len(line["detections"]) == 3 and any(found["parts"]["extra"] for found in line["detections"])
    for found in line["detections"]:
        left, top, *_ = area = pixels_of(found["box"])
        Image.open(picture).crop(area).save(crop := picture.with_name("crop.png"))
        options = ["--json", "--model", sample, "--backend", "cpu", "--score", 0.001]
        alone = json.loads(saccade("detect", *options, crop).stdout)["detections"]
        for part, expected in zip(found["parts"]["extra"], alone, strict=True):
            box = pytest.approx(np.add(expected["box"], [left, top, left, top]), abs=0.011)
            assert part == expected | {"box": box}


@pytest.mark.parametrize("ending", ["Identity", "Softmax", "Sigmoid"])
def test_an_onnx_classifier_gives_a_crop_what_onnx_runtime_does(run, picture, ending):
    s, rng = Sketch(), np.random.default_rng(0)
    features = s.Relu(s.Conv(s.input("x", ["batch", 3, 24, 24]), rng.normal(0, 1, (8, 3, 3, 3)).astype("f")))
    logits = s.Gemm(s.Flatten(s.GlobalAveragePool(features)), rng.normal(0, 0.2, (8, 6)).astype("f"))
    path = picture.with_name("kinds.onnx")
    s.save(path, getattr(s, ending)(logits), metadata={"names": str(list("abcdef"))})
    (line,) = run(config_with(model(path=str(path), score=0.1), {"uri": str(picture)}))
    assert len(line["detections"]) == 3
    for found in line["detections"]:
        crop = cv2.resize(np.asarray(Image.open(picture).crop(pixels_of(found["box"])), "f"), (24, 24))
        ((scores,),) = run_reference(path, crop.transpose(2, 0, 1)[None] / 255).values()
        if ending == "Identity":
            scores = np.exp(scores) / np.exp(scores).sum()
        expected = {"label": "abcdef"[scores.argmax()], "score": pytest.approx(scores.max(), abs=1e-3)}
        assert found["attributes"] == {"extra": expected}


def test_a_track_is_asked_again_for_a_better_view_and_keeps_its_commonest_answer(service, tmp_path):
    """A red circle grows in three steps. At its best view it is green, and then it shrinks."""
    views = [(40, RED), (48, RED), (58, RED), (70, GREEN), (60, GREEN)]
    scene = [
        [scenes.Shape("circle", scenes.standing("circle", 160, 120 + size / 2, size).box, colour)]
        for size, colour in views
        for _ in range(6)
    ]
    scenes.write_video(tmp_path / "scene.mp4", scene)
    config = config_with(COLOUR, {"uri": str(tmp_path / "scene.mp4")})
    config["cameras"]["clock"] = {**still_camera(1), "model": "shapes"}
    running = service(config)
    running.until(lambda _: running.camera()["state"] == "ended")
    status = running.status()
    running.stop()
    lines = [line for line in read_lines(tmp_path / "stdout.jsonl") if line["source"] == "gate"]
    assert [line["detections"][0]["attributes"]["extra"]["label"] for line in lines] == ["red"] * 30
    assert 4 <= next(each["frames"] for each in status["models"] if each["name"] == "second") <= 5


def test_a_slow_second_model_does_not_hold_up_a_live_camera(service, tmp_path):
    """It is asked about every frame, since its finds are blurred, and takes many frames' time over each."""
    slow = model(backend="reference", size="320x320")
    running = service(config_with(slow, dropping_camera(50, blur=["extra"])))

    def crops(status):
        return next(each["frames"] for each in status["models"] if each["name"] == "second")

    running.until(lambda status: status["cameras"][0]["frames"] > 10 + crops(status) / 3)
    eventually(lambda: "parts" in read_lines(tmp_path / "stdout.jsonl")[-1]["detections"][0], timeout=300)
    running.stop()


def test_mistakes_are_found_by_check(saccade, tmp_path):
    config = config_with(COLOUR, still_camera(blur=["extra", "cirle", "square"]), classes=["sqare"])
    config["models"]["shapes"]["classes"] = ["circle"]
    config["cameras"]["yard"] = still_camera(model="second", then={"a": {"model": "secnd"}})
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    errors = saccade("check", tmp_path / "c.yaml", status=2).stderr
    assert "gate.then.extra.classes[0]: the model has no label 'sqare'" in errors
    assert "gate.blur[0]" not in errors and "gate.blur[1]: 'cirle'" in errors and "gate.blur[2]" in errors
    assert "yard.then.a.model: no model is named 'secnd'; did you mean 'second'?" in errors
    assert "yard.model: 'second' is a classifier" in errors


def sharp_shapes(jpeg):
    """The labels of the sample picture's shapes whose edges are still sharp in a copy of it."""
    grey = np.asarray(Image.open(io.BytesIO(jpeg)).convert("RGB"), float)
    steps = np.abs(np.diff(grey, axis=1)).max(2)
    found = set()
    for shape in scenes.picture(seed=1)[1]:
        left, top, right, bottom = pixels_of(shape.box)
        if steps[top:bottom, left - 2 : right + 2].max() > 40:
            found.add(shape.label)
    return found


def test_blur_holds_in_the_live_picture_and_snapshots_and_clips_are_withheld(service, tmp_path):
    """Circles by their class, and squares by a `then` name."""
    config = config_with(COLOUR, still_camera(blur=["circle", "extra"]), classes=["square"])
    config["cameras"]["gate-2"] = still_camera(model="shapes")
    config["http"] = {"listen": f"127.0.0.1:{free_port()}"}
    config["outputs"] = [
        {"type": "jsonl", "path": "events.jsonl", "send": "events"},
        {"type": "clips", "directory": "clips", "before": "0s", "after": "200ms"},
    ]
    running = service(config)

    def live(camera):
        return eventually(lambda: running.get(f"/page/picture?camera={camera}")[1]).partition(b"\n")[2]

    def fetch(camera, kind):
        """Of the triangle's event, whose snapshot has no box drawn round the other shapes."""

        def names():
            events = read_lines(tmp_path / "events.jsonl")
            return [e[kind] for e in events if (e["source"], e["label"]) == (camera, "triangle")]

        name = eventually(names)[0]
        eventually((tmp_path / "clips" / name).exists)
        return running.get(f"/clips/{name}")

    assert sharp_shapes(live("gate-2")) == set(scenes.LABELS)
    assert sharp_shapes(live("gate")) == {"triangle"}
    assert sharp_shapes(fetch("gate", "snapshot")[1]) == {"triangle"}
    assert fetch("gate-2", "clip")[0] == 200
    status, why = fetch("gate", "clip")
    assert status == 403 and b"serve_unblurred_clips" in why
    config["cameras"]["gate"]["serve_unblurred_clips"] = True
    assert running.reload() == ""
    assert fetch("gate", "clip")[0] == 200
