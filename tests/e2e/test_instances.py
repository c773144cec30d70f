"""Masks, keypoints and oriented boxes, through the commands, against ONNX Runtime and NumPy."""

import json

import cv2
import numpy as np
import pytest
from instances import (
    POINTS,
    PROTOTYPES,
    assert_same_corners,
    corners_of,
    decode_mask,
    found_in,
    head,
    mask_of,
    oriented_survivors,
    prototypes,
    survivors,
)
from onnx_heads import ANCHORS, CLASSES, HEIGHT, WIDTH, anchored_maps, features, refusal, saved
from onnx_oracle import Sketch, corners, picture, run_reference, threshold_for
from pycocotools import mask as coco_mask

FIELDS = {"segment": "mask", "pose": "keypoints", "obb": "corners"}


def reference(path, rgb, classes=CLASSES):
    """Boxes, scores and extras by anchor, any prototypes, and a threshold that some pass."""
    table, *maps = (output[0] for output in run_reference(path, rgb / 255).values())
    boxes, scores, extras = np.split(table.T, [4, 4 + classes], axis=1)
    return boxes, scores, extras, maps, threshold_for(scores)


def paired(found, kept, scores):
    assert len(found) == len(kept) >= 5
    for one, (row, label) in zip(found, kept, strict=True):
        assert one["class_id"] == label and one["score"] == pytest.approx(scores[row, label], abs=1e-3)
        yield one, row


def is_lifted(saccade, path):
    return "concat" not in saccade("inspect", "--model", path, "--json").stdout


@pytest.mark.parametrize("classes", [1, CLASSES])
def test_masks(saccade, tmp_path, classes):
    path = saved(tmp_path, head, task="segment", classes=classes)
    image, rgb = picture(tmp_path, WIDTH, HEIGHT)
    boxes, scores, weights, (maps,), score = reference(path, rgb, classes)
    found = found_in(saccade, path, image, "--precision", "fp32", "--score", score)
    covered = 0
    for one, row in paired(found, survivors(corners(boxes), scores, score), scores):
        actual, expected = decode_mask(one["mask"]), mask_of(weights[row], maps, corners(boxes)[row])
        assert (actual != expected).sum() <= 2
        assert coco_mask.encode(np.asfortranarray(actual))["counts"].decode() == one["mask"]["counts"]
        covered += expected.sum()
    assert covered > 1000 and is_lifted(saccade, path)


def test_masks_of_a_head_with_anchors(saccade, tmp_path):
    def yolov5(s):
        levels = []
        for (y, stride, cells), sizes in zip(anchored_maps(s, PROTOTYPES), ANCHORS, strict=True):
            xy, wh, scores, weights = s.Split(y, [2, 2, 1 + CLASSES, PROTOTYPES], axis=4, outputs=4)
            xy = s.Mul(s.Add(s.Mul(s.Sigmoid(xy), 2.0), cells - 0.5), float(stride))
            wh = s.Mul(s.Pow(s.Mul(s.Sigmoid(wh), 2.0), 2.0), sizes.reshape(1, 3, 1, 1, 2))
            rows = s.Concat(xy, wh, s.Sigmoid(scores), weights, axis=4)
            levels.append(s.Reshape(rows, [1, -1, 5 + CLASSES + PROTOTYPES]))
        return s.Concat(*levels, axis=1), prototypes(s, next(features(s, image="images"))[0])

    path, (image, rgb) = saved(tmp_path, yolov5), picture(tmp_path, WIDTH, HEIGHT)
    (table,), (maps,) = run_reference(path, rgb / 255).values()
    boxes, scores = corners(table), table[:, 4:5] * table[:, 5 : 5 + CLASSES]
    score = threshold_for(scores)
    found = found_in(saccade, path, image, "--precision", "fp32", "--score", score)
    for one, row in paired(found, survivors(boxes, scores, score), scores):
        assert (decode_mask(one["mask"]) != mask_of(table[row, -PROTOTYPES:], maps, boxes[row])).sum() <= 2
    assert is_lifted(saccade, path)


@pytest.mark.parametrize("task", FIELDS)
def test_a_file_that_picks_its_own_best_rows(saccade, tmp_path, task):
    def end_to_end(s):
        table, *maps = np.atleast_1d(head(s, task, classes=1)).tolist()
        rows = s.Transpose(table, perm=[0, 2, 1])
        best = s.TopK(s.Reshape(s.Slice(rows, [4], [5], [2]), [-1]), [20], outputs=2)[1]
        return s.Gather(rows, best, axis=1), *maps

    image = picture(tmp_path, WIDTH, HEIGHT)[0]
    whole = found_in(saccade, saved(tmp_path, head, task=task, classes=1), image, "--iou", 1)
    assert found_in(saccade, saved(tmp_path, end_to_end), image) == whole[:20] and FIELDS[task] in whole[19]


@pytest.mark.parametrize(
    ("options", "lifted"),
    [({}, True), ({"classes": 1}, True), ({"point_numbers": 2, "gain": 1.0}, True), ({"gain": 1.3}, False)],
)
def test_keypoints(saccade, tmp_path, options, lifted):
    path = saved(tmp_path, head, task="pose", **options)
    image, rgb = picture(tmp_path, WIDTH, HEIGHT)
    boxes, scores, points, _, score = reference(path, rgb, options.get("classes", CLASSES))
    found = found_in(saccade, path, image, "--precision", "fp32", "--score", score)
    for one, row in paired(found, survivors(corners(boxes), scores, score), scores):
        expected = np.hstack([points[row].reshape(POINTS, -1), np.ones((POINTS, 1))])[:, :3]
        assert (np.abs(one["keypoints"] - expected) < [0.02, 0.02, 0.001]).all()
    assert is_lifted(saccade, path) == lifted


@pytest.mark.parametrize("options", [{}, {"classes": 1}, {"logistic": False}])
def test_oriented_boxes(saccade, tmp_path, options):
    path = saved(tmp_path, head, task="obb", **options)
    image, rgb = picture(tmp_path, WIDTH, HEIGHT)
    boxes, scores, angles, _, score = reference(path, rgb, options.get("classes", CLASSES))
    boxes = np.hstack([boxes, angles])
    found = found_in(saccade, path, image, "--precision", "fp32", "--score", score, "--iou", 0.6)
    assert len(found) < (scores > score).sum()
    for one, row in paired(found, oriented_survivors(boxes, scores, score, 0.6), scores):
        expected = corners_of(boxes[row])
        assert_same_corners(one["corners"], expected)
        assert cv2.contourArea(np.float32(one["corners"]), oriented=True) > 0  # Clockwise, with y downwards.
        upright = np.clip([*expected.min(0), *expected.max(0)], 0, [WIDTH, HEIGHT] * 2)
        np.testing.assert_allclose(one["box"], upright, atol=0.1)
    assert is_lifted(saccade, path)


@pytest.mark.parametrize("task", FIELDS)
def test_they_follow_a_picture_into_its_letterbox(saccade, tmp_path, task):
    """The same pixels reach the network from a padded picture, and from its middle enlarged threefold."""
    path = saved(tmp_path, head, task=task)
    middle = cv2.imread(str(picture(tmp_path, WIDTH - 32, HEIGHT)[0]))
    cv2.imwrite(str(tmp_path / "padded.png"), np.pad(middle, [(0, 0), (16, 16), (0, 0)], constant_values=114))
    cv2.imwrite(str(tmp_path / "large.png"), middle.repeat(3, 0).repeat(3, 1))
    small, large = (
        found_in(saccade, path, tmp_path / name, "--precision", "fp32", "--score", 0.7)
        for name in ("padded.png", "large.png")
    )
    small = [one for one in small if one["box"][2] > 16 and one["box"][0] < WIDTH - 16]
    assert len(small) == len(large) >= 5
    for a, b in zip(small, large, strict=True):
        if task == "segment":
            assert (decode_mask(a["mask"])[:, 16:-16] != decode_mask(b["mask"])[1::3, 1::3]).sum() <= 2
        else:
            a, b = (np.array(one[FIELDS[task]])[:, :2] for one in (a, b))
            np.testing.assert_allclose((a - [16, 0]) * 3, b, atol=0.05)


@pytest.mark.parametrize("task", FIELDS)
def test_a_quantised_file_keeps_them(saccade, tmp_path, task):
    path, sac = saved(tmp_path, head, task=task), tmp_path / "model.sac"
    (tmp_path / "frames").mkdir()
    for seed in range(32):
        picture(tmp_path, WIDTH, HEIGHT, seed)[0].replace(tmp_path / "frames" / f"{seed}.png")
    saccade("quantize", "--model", path, "--calibration", tmp_path / "frames", "--max-loss", 50, "-o", sac)
    image = picture(tmp_path, WIDTH, HEIGHT)[0]
    exact = found_in(saccade, path, image)[0]
    rounded = min(
        (one for one in found_in(saccade, sac, image)[:10] if one["class_id"] == exact["class_id"]),
        key=lambda one: np.abs(np.subtract(one["box"], exact["box"])).sum(),
    )
    if task == "segment":
        a, b = decode_mask(exact["mask"]), decode_mask(rounded["mask"])
        assert (a & b).sum() > 0.8 * (a | b).sum()
    else:
        np.testing.assert_allclose(rounded[FIELDS[task]], exact[FIELDS[task]], atol=3)


@pytest.mark.parametrize("task", FIELDS)
def test_they_are_drawn(saccade, tmp_path, task):
    path, (image, rgb) = saved(tmp_path, head, task=task), picture(tmp_path, WIDTH, HEIGHT)
    best = np.sort(reference(path, rgb)[1].ravel())[-2:].mean()
    large = cv2.imread(str(image)).repeat(9, 0).repeat(9, 1)
    cv2.imwrite(str(image), large)
    (one,) = found_in(saccade, path, image, "--score", best, "--draw", tmp_path / "drawn.png")
    changed = (cv2.imread(str(tmp_path / "drawn.png")) != large).any(2)
    if task == "segment":
        mask = decode_mask(one["mask"])
        assert changed[mask].mean() > 0.99 and changed[~mask].mean() < 0.1
        return
    points = np.array(one[FIELDS[task]])
    points = points[points[:, 2] > 0.5, :2] if task == "pose" else (points + np.roll(points, 1, 0)) / 2
    inside = [(int(y), int(x)) for x, y in points if 0 <= x < 9 * WIDTH and 0 <= y < 9 * HEIGHT]
    assert inside and all(changed[place] for place in inside) and changed.mean() < 0.1


@pytest.mark.parametrize("task", FIELDS)
def test_the_service_keeps_each_with_its_own_box(saccade, tmp_path, task):
    """A mask drops some of the boxes, and the threshold those that only the tracker sees."""
    path, image = saved(tmp_path, head, task=task), picture(tmp_path, WIDTH, HEIGHT)[0]
    camera = {"uri": str(image), "masks": [[[0, 0], [0.5, 0], [0.5, 1.0], [0, 1.0]]]}
    config = {"models": {"m": {"path": str(path), "score": 0.7}}, "cameras": {"c": camera}}
    (tmp_path / "site.yaml").write_text(json.dumps(config))
    (line,) = saccade("run", tmp_path / "site.yaml").stdout.splitlines()
    served = [(one["box"], one[FIELDS[task]]) for one in json.loads(line)["detections"]]
    whole = [(one["box"], one[FIELDS[task]]) for one in found_in(saccade, path, image, "--score", 0.7)]
    assert 3 <= len(served) < len(whole) and all(pair in whole for pair in served)


def test_masks_beyond_the_room_for_them_are_counted(saccade, tmp_path):
    path, image = saved(tmp_path, head, task="segment", classes=9), picture(tmp_path, WIDTH, HEIGHT)[0]
    result = saccade("detect", "--model", path, image, "--json", "--iou", 1, "--score", 0.01)
    found = json.loads(result.stdout)["detections"]
    assert 64 <= len(found) < 300 and f"only the best {len(found)} are kept" in result.stderr
    assert all(decode_mask(one["mask"]).shape == (HEIGHT, WIDTH) for one in found)
    assert found_in(saccade, path, image, "--iou", 1, "--score", 0.01, "--max-detections", 4096) == found


def test_the_log_says_how_a_head_that_is_not_lifted_is_fed(saccade, tmp_path):
    s = Sketch()
    metadata = {"task": "pose", "names": "[a, b, c]"}
    path = s.save(tmp_path / "model.onnx", head(s, "pose", gain=1.3), metadata=metadata)
    assert "as YOLO, whose defaults are RGB from 0 to 1" in saccade("inspect", "--model", path).stderr


def test_weights_without_their_prototypes_are_refused(saccade, tmp_path):
    assert "prototypes" in refusal(saccade, tmp_path, saved(tmp_path, lambda s: head(s, "segment")[0]))


def test_a_file_must_give_what_its_task_says(saccade, tmp_path):
    s = Sketch()
    path = s.save(tmp_path / "model.onnx", head(s, "obb"), metadata={"task": "pose"})
    assert "its task, 'pose'" in refusal(saccade, tmp_path, path)
