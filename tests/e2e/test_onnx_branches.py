"""Families that leave all decoding to their reader, against that decoding as their makers describe it."""

from typing import NamedTuple

import cv2
import numpy as np
import pytest
from instances import assert_same_corners, decode_mask, found_in, prototypes, survivors
from onnx_heads import CLASSES, HEIGHT, STRIDES, WIDTH, features, last, refusal, saved
from onnx_oracle import (
    assert_same_detections,
    corners,
    detect,
    overlap,
    picture,
    run_reference,
    suppress,
    threshold_for,
)

MEAN, DEVIATION = (
    np.float32(x).reshape(3, 1, 1) for x in ([123.675, 116.28, 103.53], [58.395, 57.12, 57.375])
)


class Cells(NamedTuple):
    corner: np.ndarray
    stride: np.ndarray


def cells(slots=1):
    """Each row's cell, in pixels."""
    rows = [(x, y, s) for s in STRIDES for y in range(0, HEIGHT, s) for x in range(0, WIDTH, s)]
    return Cells(*np.split(np.repeat(rows, slots, 0), [2], axis=1))


def as_table(s, x, numbers):
    return s.Reshape(s.Transpose(x, perm=[0, 2, 3, 1]), [1, -1, numbers])


def branches(s, *parts, slots=1):
    """Each part is its numbers and whether it has a sigmoid. The outputs are tables, part by part."""
    maps = [level[0] for level in features(s)]
    return [
        as_table(
            s, s.Sigmoid(last(s, x, slots * count)) if sigmoid else last(s, x, slots * count, 1.5), count
        )
        for count, sigmoid in parts
        for x in maps
    ]


def joined(outputs):
    """The levels of each part as one table."""
    outputs = list(outputs.values())
    return [np.concatenate(outputs[i : i + 3], 1)[0] for i in range(0, len(outputs), 3)]


def from_distances(sides, centre, slots=1):
    if sides.shape[1] > 4:
        weights = np.exp(sides.reshape(len(sides), 4, -1))
        sides = weights @ np.arange(weights.shape[2]) / weights.sum(2)
    grid = cells(slots)
    return np.tile(grid.corner + centre * grid.stride, 2) + sides * [-1, -1, 1, 1] * grid.stride


def check_boxes(saccade, path, image, boxes, scores, family):
    score = threshold_for(scores)
    found = detect(saccade, path, image, "--precision", "fp32", "--score", score)
    assert_same_detections(found, suppress(boxes, scores, score), WIDTH, HEIGHT)
    assert f"recognised as {family}," in saccade("inspect", "--model", path).stderr


def check_landmarks(saccade, path, image, boxes, scores, points):
    score = threshold_for(scores)
    found = found_in(saccade, path, image, "--precision", "fp32", "--score", score)
    expected = [points[row] for row, _ in survivors(boxes, scores, score)]
    for one in found:
        assert one["label"] == "face"
        assert np.abs(np.array(one["keypoints"])[:, :2].ravel() - expected).max(1).min() < 0.05


def test_nanodet(saccade, tmp_path):
    path = saved(tmp_path, lambda s: branches(s, (CLASSES, True), (32, False)))
    image, rgb = picture(tmp_path, WIDTH, HEIGHT)
    scores, sides = joined(run_reference(path, ((rgb - MEAN) / DEVIATION)[:, ::-1].copy()))
    check_boxes(saccade, path, image, from_distances(sides, 0.5), scores, "NanoDet")


def test_nanodet_plus(saccade, tmp_path):
    """One table of four levels. The last has a stride that does not divide the input."""

    def plus(s):
        maps = [level[0] for level in features(s)]
        maps.append(s.MaxPool(maps[2], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4))
        parts = [s.Split(last(s, x, CLASSES + 32), [CLASSES, 32], axis=1, outputs=2) for x in maps]
        return s.Concat(
            *(as_table(s, s.Concat(s.Sigmoid(a), b, axis=1), CLASSES + 32) for a, b in parts), axis=1
        )

    path, (image, rgb) = saved(tmp_path, plus), picture(tmp_path, WIDTH, HEIGHT)
    ((table,),) = run_reference(path, ((rgb - MEAN) / DEVIATION)[:, ::-1].copy()).values()
    weights = np.exp(table[-2:, CLASSES:].reshape(2, 4, 8))
    coarsest = [[0] * 4, [64, 0, 64, 0]] + weights @ np.arange(8) / weights.sum(2) * [-64, -64, 64, 64]
    boxes = np.vstack([from_distances(table[:-2, CLASSES:], 0), coarsest])
    check_boxes(saccade, path, image, boxes, table[:, :CLASSES], "NanoDet-Plus")


def test_picodet_with_a_quality_in_its_scores(saccade, tmp_path):
    def picodet(s):
        maps = [level[0] for level in features(s)]
        scores = [s.Sqrt(s.Mul(s.Sigmoid(last(s, x, CLASSES)), s.Sigmoid(last(s, x, 1)))) for x in maps]
        outputs = [as_table(s, y, CLASSES) for y in scores] + [as_table(s, last(s, x, 32), 32) for x in maps]
        outputs[-1] = s.nodes[-1].output[0] = "transpose_7.tmp_0"
        return outputs

    path, (image, rgb) = saved(tmp_path, picodet), picture(tmp_path, WIDTH, HEIGHT)
    scores, sides = joined(run_reference(path, (rgb - MEAN) / DEVIATION))
    check_boxes(saccade, path, image, from_distances(sides, 0.5), scores, "PicoDet")


@pytest.mark.parametrize("landmarks", [[], [(10, False)]])
def test_scrfd(saccade, tmp_path, landmarks):
    path = saved(tmp_path, lambda s: branches(s, (1, True), (4, False), *landmarks, slots=2))
    image, rgb = picture(tmp_path, WIDTH, HEIGHT)
    scores, sides, *points = joined(run_reference(path, (rgb - 127.5) / 128))
    boxes, grid = from_distances(sides, 0, 2), cells(2)
    check_boxes(saccade, path, image, boxes, scores, "SCRFD")
    if landmarks:
        check_landmarks(
            saccade, path, image, boxes, scores, np.tile(grid.corner, 5) + points[0] * grid.stride
        )


def test_scrfd_without_an_axis_for_the_batch(saccade, tmp_path):
    """As InsightFace publishes it."""
    parts, image = [(1, True), (4, False), (10, False)], picture(tmp_path, WIDTH, HEIGHT)[0]
    usual = found_in(saccade, saved(tmp_path, lambda s: branches(s, *parts, slots=2)), image)
    path = saved(tmp_path, lambda s: [s.Squeeze(y, [0]) for y in branches(s, *parts, slots=2)])
    assert found_in(saccade, path, image) == usual and "keypoints" in usual[0]


def test_yunet_agrees_with_opencv(saccade, data):
    model, image = data / "models/onnx/yunet_n_320_320.onnx", data / "calibration/2007_000272.jpg"
    bgr = cv2.imread(str(image))
    (face,) = cv2.FaceDetectorYN.create(str(model), "", (320, 320), 0.25).detect(cv2.resize(bgr, (320, 320)))[
        1
    ]
    (one,) = found_in(saccade, model, image, "--precision", "fp32")
    scale = np.array(bgr.shape[1::-1]) / 320
    np.testing.assert_allclose(one["box"], [166, 101, 246, 223], atol=1.5)
    np.testing.assert_allclose(np.array(one["keypoints"])[:, :2], face[4:14].reshape(5, 2) * scale, atol=0.5)
    assert one["label"] == "face" and one["score"] == pytest.approx(face[14], abs=0.005)


def test_picodet_finds_the_dog(saccade, data):
    rows = detect(
        saccade, data / "models/onnx/picodet_s_320_coco.onnx", data / "dog.jpg", "--precision", "fp32"
    )
    (dog,) = rows[rows[:, 5] == 16]
    np.testing.assert_allclose(dog[:4], [130, 211, 331, 544], atol=3)
    assert dog[4] == pytest.approx(0.90, abs=0.01)


def test_nanodet_agrees_with_its_own_decoding(saccade, data):
    """BGR less ImageNet's mean, in a black letterbox. A cell's centre is (stride - 1) / 2 from its corner."""
    model = data / "models/onnx/nanodet_m_320.onnx"
    bgr = np.pad(cv2.resize(cv2.imread(str(data / "dog.jpg")), (320, 240)), [(40, 40), (0, 0), (0, 0)])
    scores, bins = joined(run_reference(model, (bgr.transpose(2, 0, 1)[None] - MEAN[::-1]) / DEVIATION[::-1]))
    grid = np.array([(x, y, s) for s in STRIDES for y in range(0, 320, s) for x in range(0, 320, s)])
    weights, strides = np.exp(bins.reshape(-1, 4, 8)), grid[:, 2:]
    sides = weights @ np.arange(8) / weights.sum(2) * strides * [-1, -1, 1, 1]
    boxes = (np.tile(grid[:, :2] + (strides - 1) / 2, 2) + sides - [0, 40, 0, 40]) * 2.4
    found, expected = (
        detect(saccade, model, data / "dog.jpg", "--precision", "fp32"),
        suppress(boxes, scores, 0.4),
    )
    assert {1, 16} <= set(expected[:, 5])
    for row in expected:
        assert any(
            one[5] == row[5] and overlap(one, row) > 0.93 and abs(one[4] - row[4]) < 0.02 for one in found
        )


def cut_yolov8(s, task, cut):
    """The same weights as Ultralytics exports them, or as Rockchip's fork does."""
    outputs, extras, table, levels = [], [], [], list(features(s))
    count = {"detect": 1, "segment": 6, "pose": 6, "obb": 1}[task]
    for x, stride, _, _, grid in levels:
        bins, logits, further = last(s, x, 64), last(s, x, CLASSES), last(s, x, count)
        grid, flat, scores = grid.reshape(-1, 2).T, s.Reshape(further, [1, count, -1]), s.Sigmoid(logits)
        if task in ("detect", "segment"):
            outputs += [bins, scores, s.Clip(s.ReduceSum(scores, [1]), 0.0, 1.0)] + [further] * (
                task == "segment"
            )
        else:
            outputs.append(s.Concat(bins, logits, axis=1))
        sides = s.Softmax(s.Transpose(s.Reshape(bins, [1, 4, 16, -1]), perm=[0, 1, 3, 2]))
        near, far = s.Split(s.MatMul(sides, np.arange(16.0)), [2, 2], axis=1, outputs=2)
        shift = s.Div(s.Sub(far, near), 2.0)
        if task == "pose":
            xy, seen = s.Split(s.Reshape(flat, [1, 2, 3, -1]), [2, 1], axis=2, outputs=2)
            extras.append(
                s.Concat(s.Mul(s.Add(s.Mul(xy, 2.0), grid), float(stride)), s.Sigmoid(seen), axis=2)
            )
            flat = s.Reshape(extras[-1], [1, count, -1])
        if task == "obb":
            extras.append(s.Sigmoid(flat))
            flat = s.Mul(s.Sub(extras[-1], 0.25), np.pi)
            across = s.Mul(s.Gather(shift, [1, 0], axis=1), [[-1.0], [1.0]])
            shift = s.Add(s.Mul(shift, s.Cos(flat)), s.Mul(across, s.Sin(flat)))
        boxes = s.Mul(s.Concat(s.Add(shift, grid + 0.5), s.Add(near, far), axis=1), float(stride))
        table.append(
            s.Concat(boxes, s.Reshape(scores, [1, CLASSES, -1]), *[flat] * (task != "detect"), axis=1)
        )
    if extras:
        outputs.append(s.Concat(*extras, axis=-1))
    maps = [prototypes(s, levels[0][0])] if task == "segment" else []
    return (outputs if cut else [s.Concat(*table, axis=2)]) + maps


@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb"])
def test_yolov8_cut_for_rknn_gives_what_the_whole_does(saccade, tmp_path, task):
    image = picture(tmp_path, WIDTH, HEIGHT)[0]
    whole, cut = (
        found_in(saccade, saved(tmp_path, cut_yolov8, task=task, cut=cut), image, "--precision", "fp32")
        for cut in (False, True)
    )
    assert len(whole) == len(cut) >= 3
    for a, b in zip(whole, cut, strict=True):
        assert a.keys() == b.keys() and len(a) == (4 if task == "detect" else 5)
        for key in a.keys() & {"class_id", "score", "box", "keypoints"}:
            np.testing.assert_allclose(a[key], b[key], atol=0.02)
        if task == "obb":
            assert_same_corners(a["corners"], np.array(b["corners"]))
        if task == "segment":
            assert (decode_mask(a["mask"]) == decode_mask(b["mask"])).all()


def test_yolox_cut_for_rknn(saccade, tmp_path):
    def yolox(s):
        return [
            s.Concat(last(s, x, 4), s.Sigmoid(last(s, x, 1)), s.Sigmoid(last(s, x, CLASSES)), axis=1)
            for x, *_ in features(s)
        ]

    path, (image, rgb), grid = saved(tmp_path, yolox), picture(tmp_path, WIDTH, HEIGHT), cells()
    maps = run_reference(path, rgb[:, ::-1].copy()).values()
    table = np.hstack([y.reshape(5 + CLASSES, -1) for y in maps]).T
    boxes = corners(
        np.hstack([grid.corner + table[:, :2] * grid.stride, np.exp(table[:, 2:4]) * grid.stride])
    )
    scores = table[:, 4:5] * table[:, 5:]
    assert_same_detections(
        detect(saccade, path, image, "--precision", "fp32", "--score", 0.5),
        suppress(boxes, scores, 0.5),
        WIDTH,
        HEIGHT,
    )


@pytest.mark.parametrize(
    "parts",
    [
        [(CLASSES, True), (20, False)],
        [(CLASSES, True), (4, False)],
        [(CLASSES, True), (32, False), (7, False)],
    ],
    ids=["five bins", "four plain numbers", "a branch too many"],
)
def test_branches_of_no_known_family_are_refused(saccade, tmp_path, parts):
    assert "cannot detect" in refusal(saccade, tmp_path, saved(tmp_path, lambda s: branches(s, *parts)))
