"""The bundled sample finds its own shapes, in float and with 1-bit layers."""

import json

import cv2
import pytest
import scenes


def overlap(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def tally(output, truths, least):
    """How many true objects were found, how many there are, and how many boxes were reported."""
    frames = [json.loads(line)["detections"] for line in output.splitlines()]
    found = sum(
        any(box["label"] == truth["label"] and overlap(box["box"], truth["box"]) >= least for box in boxes)
        for boxes, objects in zip(frames, truths, strict=True)
        for truth in objects
    )
    return found, sum(map(len, truths)), sum(map(len, frames))


@pytest.mark.parametrize("name", ["picture.jpg", "clip.mp4"])
def test_the_bundled_scenes_are_found_whole(saccade, sample, name):
    path = sample.with_name(name)
    truths = [json.loads(line)["objects"] for line in path.with_suffix(".jsonl").read_text().splitlines()]
    found, present, reported = tally(saccade("detect", "--model", sample, "--json", path).stdout, truths, 0.8)
    assert found == present == reported


@pytest.mark.parametrize(("card", "share"), [("sample.yaml", 1), ("sample-xnor.yaml", 0.95)])
def test_new_scenes(saccade, sample, tmp_path, card, share):
    truths = []
    for seed in range(40):
        image, shapes = scenes.picture(seed, 320, 240)
        cv2.imwrite(str(tmp_path / f"{seed:02}.png"), image[..., ::-1])
        truths.append([shape.as_json() for shape in shapes])
    output = saccade("detect", "--model", sample.with_name(card), "--json", tmp_path).stdout
    found, present, reported = tally(output, truths, 0.7)
    print(f"{card}: {found} of {present} objects found, in {reported} boxes")
    assert found >= share * max(present, reported)


def test_the_xnor_form_runs_in_one_bit(saccade, sample):
    assert "1bit" in saccade("inspect", "--model", sample.with_name("sample-xnor.yaml"), "--json").stdout


@pytest.mark.parametrize("size", ["100x100", "105x160", "160x98"])  # Seven cells divide 105 and 98.
def test_a_size_that_would_misplace_boxes_is_refused(saccade, sample, tmp_path, size):
    sac = tmp_path / "sample.sac"
    saccade("quantize", "--model", sample, "--random-weights", "--size", 32, "-o", sac)
    for model in (sample, sac):
        result = saccade("detect", "-m", model, sample.with_name("picture.jpg"), "--size", size, status=2)
        assert f"cannot run at {size}" in result.stderr and "stride of 16" in result.stderr


def test_a_multiple_of_the_stride_gives_the_true_boxes(saccade, sample):
    truths = [json.loads(sample.with_name("picture.jsonl").read_text())["objects"]]
    result = saccade("detect", "-m", sample, sample.with_name("picture.jpg"), "--size", "176x144", "--json")
    assert tally(result.stdout, truths, 0.7) == (3, 3, 3)
