"""A letterboxed model runs a camera or a video on an input of that shape, without the padding."""

import json
import re

from running import SAMPLE, model, read_lines

PADDED = ("--model", SAMPLE / "sample.yaml", "--resize", "top-left", "--json")


def sizes_in(log):
    return re.findall(r"frames of (\d+x\d+) run at (\d+x\d+)", log)


def iou(a, b):
    width, height = (max(min(a[i + 2], b[i + 2]) - max(a[i], b[i]), 0) for i in (0, 1))
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return width * height / (areas - width * height)


def test_only_a_stream_with_no_size_is_trimmed(saccade):
    video, picture = (SAMPLE / "clip.mp4", "--frames", 3), SAMPLE / "picture.jpg"
    trimmed = saccade("detect", *PADDED, *video)
    assert [size for _, size in sizes_in(trimmed.stderr)] == ["160x96"]
    assert trimmed.stdout == saccade("detect", *PADDED, *video, "--size", "160x96").stdout

    kept = saccade("detect", *PADDED, *video, "--size", "160x160")
    assert sizes_in(kept.stderr) == [] and kept.stdout != trimmed.stdout
    assert sizes_in(saccade("detect", "--model", SAMPLE / "sample.yaml", *video).stderr) == []

    alone = saccade("detect", *PADDED, picture, "--size", "160x160").stdout
    assert saccade("detect", *PADDED, picture, *video, "--batch", 4).stdout == alone + trimmed.stdout


def test_cameras_of_several_shapes_share_a_model_and_may_change(service, tmp_path):
    def camera(width, height):
        source = f'filesrc location="{SAMPLE / "picture.jpg"}" ! jpegdec ! videobox autocrop=true'
        caps = f"video/x-raw,width={width},height={height}"
        return {"gstreamer": f"{source} ! {caps} ! imagefreeze is-live=true ! video/x-raw,framerate=5/1"}

    def last_labels(name):
        running.more_frames(2, name)
        lines = [line for line in read_lines(tmp_path / "stdout.jsonl") if line["source"] == name]
        return {found["label"] for found in lines[-1]["detections"]}

    shapes = {"circle", "square", "triangle"}
    cameras = {"wide": camera(640, 360), "square": camera(640, 640)}
    running = service({"models": {"m": model(resize="top-left", batch=2)}, "cameras": cameras})
    assert last_labels("wide") >= shapes and last_labels("square") >= shapes
    assert sizes_in(running.log()) == [("640x360", "160x96")]

    cameras["wide"] = camera(640, 480)
    assert running.reload() == ""
    assert last_labels("wide") >= shapes
    assert sizes_in(running.log()) == [("640x360", "160x96"), ("640x480", "160x128")]


def test_yolov8n_finds_what_it_finds_with_the_padding(saccade, data, tmp_path):
    """On a frame a second of each video, from end to end."""

    def run(**options):
        config = {
            "models": {"m": {"path": str(data / "models/onnx/yolov8n.onnx"), "backend": "cpu", **options}},
            "cameras": {video.stem: {"uri": str(video), "fps": 1} for video in (data / "video").iterdir()},
        }
        (tmp_path / "c.yaml").write_text(json.dumps(config))
        result = saccade("run", tmp_path / "c.yaml")
        lines = map(json.loads, result.stdout.splitlines())
        return {(line["source"], line["frame"]): line["detections"] for line in lines}, result.stderr

    (trimmed, log), (padded, _) = run(), run(size="640x640")
    assert [size for _, size in sizes_in(log)] == ["640x384"]
    found = [
        any(
            box["class_id"] == wanted["class_id"] and iou(box["box"], wanted["box"]) > 0.5
            for box in trimmed[frame]
        )
        for frame, boxes in padded.items()
        for wanted in boxes
        if wanted["score"] > 0.3
    ]
    print(f"{sum(found)} of {len(found)} boxes, in {len(padded)} frames")
    assert len(found) > 200 and sum(found) >= 0.99 * len(found)
