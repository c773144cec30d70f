"""One detector as different tools export it. Each must give what ONNX Runtime gives for the plain export."""

import json
from functools import partial

import numpy as np
import onnx
import pytest
from onnx_heads import (
    CLASSES,
    HEIGHT,
    PUBLISHED,
    WIDTH,
    anchored,
    anchored_maps,
    compare,
    distances,
    features,
    last,
    refusal,
    saved,
    split_for_nms,
    with_objectness,
)
from onnx_oracle import Sketch, assert_close, corners, detect, infer, picture, run_reference
from onnxruntime.quantization import QuantType, quantize_dynamic

IMAGENET_MEAN = np.array([123.675, 116.28, 103.53]).reshape(1, 3, 1, 1)
IMAGENET_DEVIATION = np.array([58.395, 57.12, 57.375]).reshape(1, 3, 1, 1)


@pytest.fixture
def check(saccade, tmp_path):
    return partial(compare, saccade, tmp_path)


def sigmoid_table(s):
    """YOLOv5-Lite's."""
    levels = [s.Reshape(s.Sigmoid(y), [1, -1, 5 + CLASSES]) for y, _, _ in anchored_maps(s)]
    return s.Concat(*levels, axis=1)


def bare_maps(s):
    return [last(s, level[0], 3 * (5 + CLASSES)) for level in features(s)]


def sigmoid_maps(s):
    """As exported for RKNN."""
    return [s.Sigmoid(y) for y in bare_maps(s)]


def coarsest_first(s):
    return sigmoid_maps(s)[::-1]


@pytest.mark.parametrize("build", [sigmoid_table, sigmoid_maps, coarsest_first])
def test_sigmoids_without_a_grid_take_the_published_anchors(saccade, check, tmp_path, build):
    path = saved(tmp_path, build)
    assert "holds no anchors" in saccade("inspect", "--model", path).stderr
    assert check(path, with_objectness, oracle=saved(tmp_path, anchored, "oracle", sizes=PUBLISHED))


def test_bare_maps_that_may_be_darknets_are_refused(saccade, tmp_path):
    assert "not a detection head" in refusal(saccade, tmp_path, saved(tmp_path, bare_maps))


def test_yolov5_lite_finds_the_dog(saccade, data):
    model = data / "models/onnx/v5Lite-e-sim-320.onnx"
    rows = detect(saccade, model, data / "dog.jpg", "--precision", "fp32")
    (dog,) = rows[rows[:, 5] == 16]
    np.testing.assert_allclose(dog[:4], [135, 204, 329, 537], atol=2)
    assert dog[4] == pytest.approx(0.695, abs=0.01)


def test_tables_of_scores_are_not_taken_for_sigmoids_of_boxes(saccade, tmp_path):
    def five_bins(s):
        maps = [y for x, *_ in features(s) for y in (s.Sigmoid(last(s, x, 9)), last(s, x, 20))]
        return [s.Transpose(s.Reshape(y, [1, 0, -1]), perm=[0, 2, 1]) for y in maps]

    assert "its boxes are not decoded" in refusal(saccade, tmp_path, saved(tmp_path, five_bins))


@pytest.mark.parametrize("joined", [True, False], ids=["one output", "three outputs"])
@pytest.mark.parametrize("family", ["yolov5", "yolov8", "one class"])
def test_rows_of_box_score_and_class(check, tmp_path, family, joined):
    """DeepStream-Yolo's exports."""

    def tables(s):
        return (
            split_for_nms(s)
            if family == "yolov5"
            else distances(s, classes=1 if family == "one class" else 3)
        )

    def rows(s):
        boxes, scores = tables(s)
        parts = boxes, s.ReduceMax(scores, axes=[2]), s.Cast(s.ArgMax(scores, axis=2), to=1)
        return s.Concat(*parts, axis=2) if joined else parts

    def decode(boxes, scores):
        return corners(boxes[0]) if family == "yolov5" else boxes[0], scores[0]

    assert check(saved(tmp_path, rows), decode, oracle=saved(tmp_path, tables, "oracle"))


PROLOGUES = {
    "divided": (lambda s, x: s.Div(x, 255.0), lambda rgb: rgb),
    "multiplied": (lambda s, x: s.Mul(1 / 255, x), lambda rgb: rgb),
    "mean first": (lambda s, x: s.Div(s.Sub(x, IMAGENET_MEAN), IMAGENET_DEVIATION), lambda rgb: rgb),
    "batch norm": (
        lambda s, x: s.BatchNormalization(x, np.ones(3), np.zeros(3), np.full(3, 120.0), np.full(3, 3600.0)),
        lambda rgb: rgb,
    ),
    "resized": (lambda s, x: s.Resize(s.Div(x, 255.0), "", [1.0] * 4), lambda rgb: rgb),
    "mean of fractions": (lambda s, x: s.Div(s.Sub(x, 0.45), 0.225), lambda rgb: rgb / 255),
    "from bgr": (lambda s, x: s.Gather(s.Div(x, 255.0), [2, 1, 0], axis=1), lambda rgb: rgb[:, ::-1].copy()),
}


@pytest.mark.parametrize("name", PROLOGUES)
def test_preprocessing_inside_the_graph_is_not_done_twice(check, tmp_path, name):
    prologue, feed = PROLOGUES[name]
    path = saved(tmp_path, lambda s: anchored(s, image=prologue(s, s.input("images", [1, 3, HEIGHT, WIDTH]))))
    assert check(path, with_objectness, feed=feed)


def test_scaling_inside_a_channels_last_graph(saccade, check, tmp_path):
    def converted(s):
        scaled = s.Div(s.input("images", [1, HEIGHT, WIDTH, 3]), 255.0)
        return anchored(s, image=s.Transpose(scaled, perm=[0, 3, 1, 2]))

    path = saved(tmp_path, converted)
    assert "it is given RGB from 0 to 255" in saccade("inspect", "--model", path).stderr
    check(path, with_objectness, feed=lambda rgb: rgb.transpose(0, 2, 3, 1))
    check(path, with_objectness, "--scale", 0.5, feed=lambda rgb: rgb.transpose(0, 2, 3, 1) / 2)


NAMES = ["kid's 20\" bike", "back\\slash\\", "tab\tand\xa0\u200b 🚲, {b}: #c"]


@pytest.mark.parametrize(
    "text",
    [repr(dict(enumerate(NAMES))), repr(NAMES), repr(tuple(NAMES)), ascii(NAMES), json.dumps(NAMES)],
    ids=["dictionary", "list", "tuple", "ascii", "json"],
)
def test_names_keep_their_quotes_and_backslashes(saccade, tmp_path, text):
    sketch = Sketch()
    path = sketch.save(tmp_path / "model.onnx", anchored(sketch), metadata={"names": text})
    line = json.loads(
        saccade("detect", "--model", path, picture(tmp_path, WIDTH, HEIGHT)[0], "--json").stdout
    )
    assert {(one["class_id"], one["label"]) for one in line["detections"]} == set(enumerate(NAMES))


@pytest.mark.parametrize("unbound", [False, True], ids=["indexed", "unbound"])
def test_nms_over_each_sample_of_a_baked_batch(check, tmp_path, unbound):
    """Ultralytics' `nms=True batch=2`: a loop over the samples fills one tensor of zeros."""

    def looped(s):
        boxes, scores = split_for_nms(s, image=s.input("images", [2, 3, HEIGHT, WIDTH]), batch=2)
        columns = boxes, s.ReduceMax(scores, axes=[2]), s.Cast(s.ArgMax(scores, axis=2), to=1)
        table = s.Concat(*columns, axis=2)
        if unbound:
            samples = [s.Squeeze(part, [0]) for part in s.Split(table, [1, 1], axis=0, outputs=2)]
        else:
            samples = [s.Gather(table, i, axis=0) for i in range(2)]
        out = np.zeros((2, 100, 6))
        for i, rows in enumerate(samples):
            box, score, label = s.Split(rows, [4, 1, 1], axis=1, outputs=3)
            apart = s.Unsqueeze(s.Add(box, s.Mul(label, [640.0, 640.0, 0, 0])), [0])
            chosen = s.NonMaxSuppression(
                apart, s.Reshape(score, [1, 1, -1]), [100], [0.3], [0.25], center_point_box=1
            )
            kept = s.Gather(rows, s.Gather(chosen, 2, axis=1))
            padded = s.Slice(s.Concat(kept, np.zeros((100, 6)), axis=0), [0], [100])
            out = s.ScatterND(out, [[i]], s.Unsqueeze(padded, [0]))
        return out

    assert check(
        saved(tmp_path, looped), with_objectness, oracle=saved(tmp_path, anchored, "oracle"), iou=0.3
    )


@pytest.mark.parametrize("weights", [QuantType.QUInt8, QuantType.QInt8])
def test_a_dynamically_quantised_file(saccade, tmp_path, weights):
    plain, path = saved(tmp_path, anchored), tmp_path / "dynamic.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(plain)), plain)
    quantize_dynamic(plain, path, weight_type=weights)
    assert "ConvInteger" in {node.op_type for node in onnx.load(path).graph.node}
    image, rgb = picture(tmp_path, WIDTH, HEIGHT)
    expected = run_reference(path, rgb / 255)
    assert_close(infer(saccade, tmp_path, path, [rgb / 255]), expected, 5e-3)

    boxes, scores = with_objectness(*expected.values())
    best = detect(saccade, path, image, "--precision", "fp32")[0]
    row = np.abs(np.clip(boxes, 0, [WIDTH, HEIGHT] * 2) - best[:4]).max(1).argmin()
    assert scores[row, int(best[5])] == pytest.approx(best[4], abs=0.02)
    assert best[4] == pytest.approx(scores.max(), abs=0.02)


def test_a_level_that_cannot_be_read_is_not_left_out(saccade, tmp_path):
    def levels(s):
        *others, coarsest = s.Split(anchored(s), [288, 72, 18], axis=1, outputs=3)
        return *others, s.Identity(coarsest, twist=1)

    assert "Identity with the attribute 'twist'" in refusal(saccade, tmp_path, saved(tmp_path, levels))
