"""Detection transformers: their layers as exporters spell them, their heads, and a trained DEIM."""

import json
import re

import cv2
import numpy as np
import onnx
import pytest
from onnx_oracle import (
    Sketch,
    assert_close,
    assert_same_detections,
    corners,
    detect,
    infer,
    overlap,
    picture,
    run_reference,
    threshold_for,
)
from onnxruntime import quantization

WIDTH, HEIGHT, CHANNELS, HEADS, QUERIES = 48, 32, 24, 3, 24
DEPTH = CHANNELS // HEADS


def kernels_of(saccade, path):
    return saccade("inspect", "--model", path, "--backend", "cpu").stdout


def count(kernels, name):
    return len(re.findall(rf"[ +]{name}_f32_", kernels))


def linear(s, x, inputs, outputs, gain=1.0):
    weights = s.random.normal(0, gain / inputs**0.5, (inputs, outputs))
    return s.Add(s.random.normal(0, 0.1, outputs), s.MatMul(x, weights))


def check_layers(saccade, folder, s, output, shape, wanted):
    """The file gives what ONNX Runtime does, with so many of each kernel."""
    path = s.save(folder / "layers.onnx", output)
    x = s.random.normal(0.5, 1, shape).astype(np.float32)
    assert_close(infer(saccade, folder, path, [x]), run_reference(path, x), 1e-4)
    kernels = kernels_of(saccade, path)
    assert {name: count(kernels, name) for name in wanted} == wanted


def mean(s, x, axis=-1):
    return s.ReduceMean(x, axes=[axis])


def spelt_norm(s, x, axis=-1):
    variance = mean(s, s.Pow(s.Sub(x, mean(s, x, axis)), 2.0), axis)
    return s.Div(s.Sub(x, mean(s, x, axis)), s.Sqrt(s.Add(variance, 0.01)))


NORMS = {
    "operator": lambda s, x, w: s.LayerNormalization(x, w, w[::-1], epsilon=0.01),
    "spelt": lambda s, x, w: s.Add(s.Mul(spelt_norm(s, x), w), w[::-1]),
    "middle axis": lambda s, x, w: s.Mul(w[:10, None], spelt_norm(s, x, 1)),
    "scaled along another axis": lambda s, x, w: s.Mul(spelt_norm(s, x), w[:10, None]),
    "rms": lambda s, x, w: s.Mul(s.Mul(x, s.Div(1.0, s.Sqrt(s.Add(mean(s, s.Pow(x, 2.0)), 0.01)))), w),
    "rms by power": lambda s, x, w: s.Mul(s.Pow(s.Add(0.01, mean(s, s.Mul(x, x))), -0.5), x),
}


@pytest.mark.parametrize("form", NORMS)
def test_norms_become_one_kernel(saccade, tmp_path, form):
    s, shape = Sketch(17), (2, 10, CHANNELS)
    y = NORMS[form](s, linear(s, s.input("x", shape), CHANNELS, CHANNELS), s.random.normal(1, 0.5, CHANNELS))
    check_layers(saccade, tmp_path, s, y, shape, {"layer_norm": 1, "reduce": 0, "matmul": 0})


def test_what_only_looks_like_a_norm_is_left_alone(saccade, tmp_path):
    s, shape = Sketch(17), (1, 10, CHANNELS)
    x = s.input("x", shape)
    y = s.Div(s.Sub(x, mean(s, x)), s.Sqrt(s.Add(mean(s, s.Pow(x, 2.0)), 0.01)))
    check_layers(saccade, tmp_path, s, y, shape, {"layer_norm": 0})


def attention(s, x, windows=1, mask=None, axis=-1, guarded=False):
    """As a vision transformer has it, with the three projections in one layer."""
    packed = s.Reshape(linear(s, x, CHANNELS, 3 * CHANNELS, 2), [windows, -1, 3, HEADS, DEPTH])
    q, k, v = (s.Gather(s.Transpose(packed, perm=[2, 0, 3, 1, 4]), i) for i in range(3))
    scores = s.Div(s.MatMul(s.Mul(q, 0.5), s.Transpose(k, perm=[0, 1, 3, 2])), 1.5)
    weights = s.Softmax(scores if mask is None else s.Add(scores, mask), axis=axis)
    if guarded:
        weights = s.Where(s.IsNaN(weights), 0.0, weights)
    mixed = s.Transpose(s.MatMul(weights, v), perm=[0, 2, 1, 3])
    return s.Add(x, linear(s, s.Reshape(mixed, [1, -1, CHANNELS]), CHANNELS, CHANNELS))


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, {"attention": 1, "conv": 2, "binary": 0, "copy": 0}),
        ({"windows": 4}, {"attention": 1, "conv": 2, "binary": 0, "copy": 0}),
        ({"mask": np.zeros((QUERIES, QUERIES))}, {"attention": 1}),
        ({"mask": np.zeros((QUERIES, QUERIES)), "guarded": True}, {"attention": 1}),
        ({"mask": np.full((QUERIES, QUERIES), -np.inf), "guarded": True}, {"attention": 0}),
        ({"mask": -9 * np.eye(QUERIES)}, {"attention": 0}),
        ({"axis": -2}, {"attention": 0}),
    ],
)
def test_attention(saccade, tmp_path, options, wanted):
    s, shape = Sketch(17), (1, QUERIES, CHANNELS)
    check_layers(saccade, tmp_path, s, attention(s, s.input("x", shape), **options), shape, wanted)


def test_a_block_of_a_vision_transformer_is_all_convolutions_and_fused_kernels(saccade, tmp_path):
    s, shape = Sketch(17), (1, QUERIES, CHANNELS)
    x = attention(s, s.input("x", shape))
    wide = linear(s, spelt_norm(s, x), CHANNELS, 64, 3)
    gelu = s.Mul(s.Mul(wide, s.Add(s.Erf(s.Div(wide, 2**0.5)), 1.0)), 0.5)
    y = s.Add(x, s.Mul(linear(s, gelu, 64, CHANNELS), s.random.normal(1, 0.5, CHANNELS)))
    check_layers(saccade, tmp_path, s, y, shape, {"conv": 4, "unary": 1, "binary": 0, "copy": 0})


def test_queries_are_picked_before_their_boxes_are_worked_out(saccade, tmp_path):
    s, shape = Sketch(17), (1, QUERIES, CHANNELS)
    x = spelt_norm(s, s.input("x", shape))
    best = s.Unsqueeze(s.TopK(s.ReduceMax(x, axes=[-1], keepdims=0), [5], outputs=2)[1], [-1])
    boxes = s.Add(
        linear(s, s.Relu(linear(s, x, CHANNELS, 40)), 40, 4), s.random.normal(0, 1, (1, QUERIES, 4))
    )
    picked = [s.GatherElements(y, s.Tile(best, [1, 1, n]), axis=1) for y, n in ((boxes, 4), (x, CHANNELS))]
    check_layers(saccade, tmp_path, s, s.Concat(*picked, axis=-1), shape, {"conv": 2, "gather": 2})
    assert " 1x40x1x5 " in kernels_of(saccade, tmp_path / "layers.onnx")


def test_a_linear_layer_of_constants_is_folded(saccade, tmp_path):
    s, shape = Sketch(17), (1, QUERIES, CHANNELS)
    y = s.Add(s.input("x", shape), linear(s, s.random.normal(0, 1, (1, QUERIES, 7)), 7, CHANNELS))
    check_layers(saccade, tmp_path, s, y, shape, {"conv": 0, "matmul": 0})


@pytest.mark.parametrize(("stacked", "sized"), [(True, True), (False, True), (True, False)])
def test_deformable_attention(saccade, tmp_path, stacked, sized):
    """RT-DETR stacks its levels, and v2 joins them. Deformable DETR has points in place of boxes."""
    s, shape, levels, points = Sketch(17), (1, 26, CHANNELS), [(4, 5), (3, 2)], 2
    x = s.input("x", shape)
    queries, inner = s.Slice(x, [0], [7], [1]), [2, points] if stacked else [2 * points]
    boxes = s.Reshape(s.Sigmoid(linear(s, queries, CHANNELS, 4)), [1, 7, 1, *[1] * len(inner), 4])
    offsets = s.Reshape(linear(s, queries, CHANNELS, HEADS * 4 * points, 3), [1, 7, HEADS, *inner, 2])
    if sized:
        offsets = s.Mul(s.Mul(s.Div(offsets, 2.0), s.Slice(boxes, [2], [4], [-1])), 0.5)
    else:
        offsets = s.Div(offsets, np.array(levels, float)[:, None, ::-1])
    grids = s.Sub(s.Mul(s.Add(s.Slice(boxes, [0], [2], [-1]), offsets), 2.0), 1.0)
    values = s.Split(linear(s, x, CHANNELS, CHANNELS), [20, 6], axis=1, outputs=2)
    samples = []
    for i, level in enumerate(levels):
        grid = (
            s.Gather(grids, i, axis=3) if stacked else s.Slice(grids, [i * points], [(i + 1) * points], [3])
        )
        grid = s.Reshape(s.Transpose(grid, perm=[0, 2, 1, 3, 4]), [HEADS, 7, points, 2])
        sample = s.GridSample(s.Reshape(s.Transpose(values[i], perm=[0, 2, 1]), [HEADS, DEPTH, *level]), grid)
        samples.append(s.Unsqueeze(sample, [3]) if stacked else sample)
    weights = s.Softmax(s.Reshape(linear(s, queries, CHANNELS, HEADS * 2 * points), [1, 7, HEADS, -1]))
    weights = s.Reshape(s.Transpose(weights, perm=[0, 2, 1, 3]), [HEADS, 1, 7, -1])
    joined = s.Reshape(s.Concat(*samples, axis=3), [HEADS, DEPTH, 7, -1])
    y = s.Reshape(s.ReduceSum(s.Mul(joined, weights), [-1], keepdims=0), [1, CHANNELS, 7])
    wanted = {"deformable": 1, "grid_sample": 0, "softmax": 0, "binary": 0, "unary": 0}
    check_layers(saccade, tmp_path, s, y, shape, wanted)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize(("padding", "aligned"), [("zeros", 0), ("zeros", 1), ("border", 0), ("border", 1)])
def test_grid_sample(saccade, tmp_path, mode, padding, aligned):
    s, shape = Sketch(17), (1, 3, 5, 8)
    x = s.input("x", shape)
    images, grid = s.Reshape(x, [2, 3, 4, 5]), s.Reshape(x, [2, 10, 3, 2])
    y = s.GridSample(images, grid, mode=mode, padding_mode=padding, align_corners=aligned)
    check_layers(saccade, tmp_path, s, s.Reshape(y, [1, -1]), shape, {"grid_sample": 1})


@pytest.mark.parametrize(("axis", "exclusive", "reverse"), [(1, 0, 0), (-1, 1, 0), (1, 0, 1), (2, 1, 1)])
def test_cumulative_sum(saccade, tmp_path, axis, exclusive, reverse):
    s, shape = Sketch(17), (1, 4, 5)
    y = s.CumSum(s.input("x", shape), axis, exclusive=exclusive, reverse=reverse)
    check_layers(saccade, tmp_path, s, y, shape, {})


@pytest.mark.parametrize("equation", ["bij,bkj->bik", "bij,blm->jlbi", "bij,bij->j", "bij -> jb"])
def test_einsum(saccade, tmp_path, equation):
    s, shape = Sketch(17), (1, 4, 5)
    x = s.input("x", shape)
    y = s.Einsum(x, *[s.Sigmoid(x)] * equation.count(","), equation=equation)
    check_layers(saccade, tmp_path, s, y, shape, {})


@pytest.mark.parametrize("scale", [0.7, -0.7])
def test_a_relu_that_is_scaled_and_shifted_stays_in_its_convolution(saccade, tmp_path, scale):
    s, shape = Sketch(17), (1, 3, 5, 8)
    y = s.Add(s.Mul(scale, s.Relu(s.Conv(s.input("x", shape), s.random.normal(0, 1, (4, 3, 1, 1))))), -0.4)
    check_layers(saccade, tmp_path, s, y, shape, {"conv": 1, "binary": 0})


def small_detr(s, window=3, refined=4, classes=5):
    """Gives each query's logits, and its box as a centre and a size from 0 to 1. So many of the box's numbers
    are `refined` from a reference."""
    weights = s.random.normal(0, 2 / window, (CHANNELS, 3, window, window))
    grid = s.Conv(s.input("images", (1, 3, HEIGHT, WIDTH)), weights, strides=[8, 8])
    tokens = s.Transpose(s.Reshape(grid, [1, CHANNELS, -1]), perm=[0, 2, 1])
    x = spelt_norm(s, attention(s, spelt_norm(s, s.Add(tokens, s.random.normal(0, 1, (QUERIES, CHANNELS))))))
    boxes = linear(s, x, CHANNELS, 4, 0.4)
    logits = linear(s, x, CHANNELS, classes, 2)
    if refined == 4:
        boxes = s.Add(boxes, linear(s, x, CHANNELS, 4, 0.4))
    elif refined == 2:
        centre, size = s.Split(boxes, [2, 2], axis=-1, outputs=2)
        boxes = s.Concat(s.Add(centre, linear(s, x, CHANNELS, 2, 0.4)), size, axis=-1)
    return logits, s.Sigmoid(boxes)


def as_corners(s, boxes):
    centre, size = s.Split(boxes, [2, 2], axis=-1, outputs=2)
    return s.Concat(s.Sub(centre, s.Mul(size, 0.5)), s.Add(centre, s.Mul(size, 0.5)), axis=-1)


def postprocess(s, logits, boxes, scores=None):
    size = s.input("sizes", (1, 2), onnx.TensorProto.INT64)
    pixels = s.Mul(as_corners(s, boxes), s.Cast(s.Tile(size, [1, 2]), to=onnx.TensorProto.FLOAT))
    best, index = s.TopK(s.Flatten(scores or s.Sigmoid(logits)), [60], outputs=2)
    rows = s.Tile(s.Unsqueeze(s.Div(index, 5), [-1]), [1, 1, 4])
    return s.Mod(index, 5), s.GatherElements(pixels, rows, axis=1), best


def standardised(rgb):
    mean, deviation = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)[
        ..., None, None
    ]
    return (rgb - mean) / deviation


def check_queries(saccade, folder, ending, family, softmax=False, **network):
    image, rgb = picture(folder, WIDTH, HEIGHT)
    bare, s = Sketch(17), Sketch(17)
    x = rgb / 255 if family.startswith("RT-DETR") else standardised(rgb)
    outputs = run_reference(bare.save(folder / "bare.onnx", *small_detr(bare, **network)), x)
    logits, boxes = (output[0] for output in outputs.values())
    scores = 1 / (1 + np.exp(-logits))
    if softmax:
        scores = (np.exp(logits) / np.exp(logits).sum(1, keepdims=True))[:, :-1]
        scores *= scores == scores.max(1, keepdims=True)
    score = threshold_for(scores, 15)
    boxes = corners(boxes) * [WIDTH, HEIGHT, WIDTH, HEIGHT]
    rows = np.array([[*boxes[i], scores[i, c], c] for i, c in np.argwhere(scores > score)])
    path = s.save(folder / "whole.onnx", *ending(s, *small_detr(s, **network)))
    found = detect(saccade, path, image, "--precision", "fp32", "--score", score)
    assert_same_detections(found, rows, WIDTH, HEIGHT)
    said = "does not say how to feed it" if family == "Deformable DETR" else f"recognised as {family},"
    assert said in saccade("detect", "--model", path, image).stderr


ENDINGS = {
    "bare": lambda s, logits, boxes: (boxes, logits),
    "one table": lambda s, logits, boxes: (s.Concat(boxes, s.Sigmoid(logits), axis=-1),),
    "post-processor": postprocess,
    "corners in pixels": lambda s, logits, boxes: (
        as_corners(s, s.Mul(boxes, np.array([WIDTH, HEIGHT] * 2, float))),
        s.ReduceMax(s.Sigmoid(logits), axes=[-1]),
        s.ArgMax(logits, axis=-1),
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_queries_are_read_through_any_ending(saccade, tmp_path, ending):
    check_queries(saccade, tmp_path, ENDINGS[ending], "RT-DETR/D-FINE/DEIM")


def test_a_vision_transformer_is_given_imagenets_normalisation(saccade, tmp_path):
    check_queries(saccade, tmp_path, ENDINGS["bare"], "RF-DETR/DEIMv2", window=8)


def test_a_stem_of_4x4_patches_is_given_imagenets_normalisation(saccade, tmp_path):
    check_queries(saccade, tmp_path, ENDINGS["bare"], "Deformable DETR", window=4)


def test_boxes_about_reference_points_have_no_class_for_no_object(saccade, tmp_path):
    check_queries(saccade, tmp_path, ENDINGS["bare"], "Deformable DETR", window=7, refined=2)


@pytest.mark.parametrize("classes", [1, 4])
@pytest.mark.parametrize("ending", ["bare", "one table", "corners in pixels"])
def test_queries_of_one_class_or_of_as_many_as_a_box_has_numbers(saccade, tmp_path, ending, classes):
    check_queries(saccade, tmp_path, ENDINGS[ending], "RT-DETR/D-FINE/DEIM", classes=classes)


def test_an_iou_without_nms_is_not_passed_over_in_silence(saccade, tmp_path):
    s = Sketch(17)
    command = ("detect", "--model", s.save(tmp_path / "m.onnx", *small_detr(s)))
    image = picture(tmp_path, WIDTH, HEIGHT)[0]
    assert "iou is not used" in saccade(*command, image, "--iou", 0.5).stderr
    assert "iou is not used" not in saccade(*command, image).stderr


@pytest.mark.parametrize("ending", [ENDINGS["bare"], lambda s, logits, boxes: (s.Softmax(logits), boxes)])
def test_the_first_detr_has_a_class_for_no_object(saccade, tmp_path, ending):
    check_queries(saccade, tmp_path, ending, "DETR", softmax=True, window=7, refined=0)


@pytest.mark.parametrize(
    "ending",
    [
        lambda s, logits, boxes: postprocess(s, logits, boxes, s.Sqrt(s.Sigmoid(logits))),
        lambda s, logits, boxes: (logits, s.Mul(boxes, boxes)),
    ],
)
def test_queries_that_are_decoded_in_another_way_are_refused(saccade, tmp_path, ending):
    s = Sketch(17)
    path = s.save(tmp_path / "odd.onnx", *ending(s, *small_detr(s)))
    assert "head:" in saccade("detect", "--model", path, picture(tmp_path, WIDTH, HEIGHT)[0], status=2).stderr


@pytest.fixture
def deim(data):
    return data / "models" / "onnx" / "deimv2_hgnetv2_atto_coco.onnx"


@pytest.fixture
def dog(data, tmp_path):
    """At the network's size, and as its two inputs."""
    bgr = cv2.resize(cv2.imread(str(data / "dog.jpg")), (320, 320))
    cv2.imwrite(str(tmp_path / "dog.png"), bgr)
    planes = bgr[..., ::-1].transpose(2, 0, 1)[None].astype(np.float32) / 255
    return tmp_path / "dog.png", planes, np.array([[320, 320]])


def deim_rows(deim, dog):
    labels, boxes, scores = (output[0] for output in run_reference(deim, *dog[1:]).values())
    return np.column_stack([boxes, scores, labels])


def test_deim_detects_what_its_postprocessor_does(saccade, deim, dog):
    rows = deim_rows(deim, dog)
    score = threshold_for(rows[:, 4])
    found = detect(saccade, deim, dog[0], "--precision", "fp32", "--score", score)
    assert_same_detections(found, rows[rows[:, 4] > score], 320, 320)
    kernels = kernels_of(saccade, deim)
    assert [count(kernels, name) for name in ("layer_norm", "attention", "deformable")] == [9, 3, 3]


def test_deim_runs_whole_in_infer(saccade, deim, dog, tmp_path):
    outputs = infer(saccade, tmp_path, deim, dog[1:])
    rows = np.column_stack([outputs[name][0] for name in ("boxes", "scores", "labels")])
    assert_same_detections(np.clip(rows[:10], 0, 320), deim_rows(deim, dog)[:10], 320, 320)


def assert_finds(found, rows, score, least_overlap):
    for row in rows:
        assert any(
            row[5] == other[5] and abs(row[4] - other[4]) < score and overlap(row, other) > least_overlap
            for other in found
        )


def test_deim_that_was_quantised_dynamically(saccade, deim, dog, tmp_path):
    quantization.quantize_dynamic(onnx.load(deim), tmp_path / "dynamic.onnx", op_types_to_quantize=["MatMul"])
    assert_finds(detect(saccade, tmp_path / "dynamic.onnx", dog[0]), deim_rows(deim, dog)[:3], 0.05, 0.9)


def average_precision(saccade, model, folder, *options):
    words = ["--annotations", folder / "instances.json", "--images", folder / "images", "--json"]
    return json.loads(saccade("eval", "--model", model, *words, *options).stdout)["ap"]


def test_deim_has_its_published_accuracy(saccade, deim, data):
    assert average_precision(saccade, deim, data / "coco128") >= 27.7 - 0.5


@pytest.mark.slow
def test_deim_in_fp16(saccade, deim, dog):
    found = detect(saccade, deim, dog[0], "--backend", "reference", "--precision", "fp16")
    assert_finds(found, deim_rows(deim, dog)[:3], 0.02, 0.97)


@pytest.mark.slow
def test_deim_keeps_its_accuracy_in_int8(saccade, deim, data, tmp_path):
    sac = tmp_path / "deim.sac"
    report = saccade("quantize", "--model", deim, "--calibration", data / "calibration", "-o", sac, "--json")
    assert json.loads(report.stdout)["int8_share"] >= 0.8
    exact, rounded = (average_precision(saccade, model, data / "coco500") for model in (deim, sac))
    assert exact - rounded <= 0.7
