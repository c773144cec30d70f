"""Detection heads as exporters spell them, on a tiny backbone: `detect` against the graph's own outputs."""

import json

import numpy as np
import pytest
from onnx_oracle import (
    Sketch,
    assert_same_detections,
    corners,
    detect,
    picture,
    run_reference,
    suppress,
    threshold_for,
)

WIDTH, HEIGHT, CLASSES = 96, 64, 3
STRIDES = (8, 16, 32)
ANCHORS = np.array([[6, 9, 14, 11, 12, 20], [22, 18, 20, 31, 35, 27], [30, 44, 52, 37, 60, 58]], float)
PUBLISHED = np.array(
    [[10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]], float
)


def features(s, gain=1.0, height=HEIGHT, width=WIDTH, image=None):
    """Yields each level's map, stride, rows, columns, and the column and row of each cell."""
    x = image or s.input("images", [1, 3, height, width])
    x = s.Sub(s.Mul(x, gain), 0.5)
    for stride, size, channels in zip(STRIDES, (8, 2, 2), (3, 8, 8), strict=True):
        weights = s.random.normal(0, 0.25 if size == 8 else 0.3, (8, channels, size, size))
        x = s.Tanh(s.Conv(x, weights, strides=[size, size]))
        rows, columns = height // stride, width // stride
        yield (
            x,
            stride,
            rows,
            columns,
            np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1).astype(float),
        )


def last(s, x, filters, bias=0.0):
    return s.Conv(x, s.random.normal(0, 0.4, (filters, 8, 1, 1)), np.full(filters, bias))


def anchored_maps(s, extras=0, **options):
    for x, stride, rows, columns, cells in features(s, **options):
        y = s.Reshape(last(s, x, 3 * (5 + CLASSES + extras)), [1, 3, -1, rows, columns])
        yield s.Transpose(y, perm=[0, 1, 3, 4, 2]), stride, cells


def anchored(s, in_place=False, power=2.0, **options):
    """YOLOv5's table. Early exports assign to slices; another `power` is a head that nobody has built in."""
    levels = []
    for (y, stride, cells), anchors in zip(anchored_maps(s, **options), ANCHORS, strict=True):
        y = s.Sigmoid(y)
        xy, wh, rest = s.Split(y, [2, 2, 1 + CLASSES], axis=4, outputs=3)
        xy = s.Mul(s.Add(s.Sub(s.Mul(xy, 2.0), 0.5), cells), float(stride))
        wh = s.Mul(s.Pow(s.Mul(wh, 2.0), power), anchors.reshape(1, 3, 1, 1, 2))
        if in_place:
            indices = np.stack(np.indices((1, 3, *cells.shape)), -1)
            y = s.ScatterND(s.ScatterND(y, indices, xy), indices + [0, 0, 0, 0, 2], wh)
        else:
            y = s.Concat(xy, wh, rest, axis=4)
        levels.append(s.Reshape(y, [1, -1, 5 + CLASSES]))
    return s.Concat(*levels, axis=1)


def distances(s, bins=1, offset=0.5, classes=CLASSES):
    """Corners in pixels, and class scores: each N x numbers. Bins are averaged by a matrix product."""
    boxes, scores = [], []
    for x, stride, rows, columns, cells in features(s):
        sides = s.Transpose(s.Reshape(last(s, x, 4 * bins, 3.0), [1, 4 * bins, -1]), perm=[0, 2, 1])
        if bins > 1:
            sides = s.MatMul(s.Softmax(s.Reshape(sides, [1, -1, 4, bins])), np.arange(float(bins)))
        centres = np.tile(cells.reshape(rows * columns, 2) + offset, 2)
        boxes.append(s.Mul(s.Add(s.Mul(sides, [-1.0, -1.0, 1.0, 1.0]), centres), float(stride)))
        scores.append(s.Reshape(s.Sigmoid(last(s, x, classes)), [1, classes, -1]))
    return s.Concat(*boxes, axis=1), s.Transpose(s.Concat(*scores, axis=2), perm=[0, 2, 1])


def ssd(s, decoded=True):
    offsets, logits, priors = [], [], []
    for x, stride, _, _, cells in features(s):
        offsets.append(s.Reshape(s.Transpose(last(s, x, 8), perm=[0, 2, 3, 1]), [1, -1, 4]))
        logits.append(s.Reshape(s.Transpose(last(s, x, 2 * CLASSES), perm=[0, 2, 3, 1]), [1, -1, CLASSES]))
        priors += [
            [*((cell + 0.5) * stride), k * stride, k * stride]
            for cell in cells.reshape(-1, 2)
            for k in (1, 2)
        ]
    priors = np.array(priors) / [WIDTH, HEIGHT, WIDTH, HEIGHT]
    scores, offsets = s.Softmax(s.Concat(*logits, axis=1)), s.Concat(*offsets, axis=1)
    if not decoded:
        return scores, offsets
    shift, scale = s.Split(offsets, [2, 2], axis=2, outputs=2)
    centre = s.Add(s.Mul(shift, 0.1 * priors[:, 2:]), priors[:, :2])
    half = s.Mul(s.Exp(s.Mul(scale, 0.2)), priors[:, 2:] / 2)
    return scores, s.Concat(s.Sub(centre, half), s.Add(centre, half), axis=2)


def with_objectness(table):
    return corners(table[0]), table[0, :, 4:5] * table[0, :, 5:]


@pytest.fixture
def check(saccade, tmp_path):
    """Compares `detect` with the reference's outputs as `decode` reads them. Returns whether it lifted."""

    def compare(path, decode, *options, oracle=None, feed=lambda rgb: rgb / 255, size=(WIDTH, HEIGHT), **nms):
        image, rgb = picture(tmp_path, *size)
        boxes, scores = decode(*run_reference(oracle or path, feed(rgb)).values())
        score = threshold_for(scores)
        found = detect(saccade, path, image, "--precision", "fp32", "--score", score, *options)
        assert_same_detections(found, suppress(boxes, scores, score, **nms), *size)
        return "concat" not in saccade("inspect", "--model", path, "--json").stdout

    return compare


def saved(folder, build, name="model", **options):
    sketch = Sketch()
    outputs = build(sketch, **options)
    return sketch.save(folder / f"{name}.onnx", *([outputs] if isinstance(outputs, str) else outputs))


def refusal(saccade, folder, path, *options):
    return saccade("detect", "--model", path, picture(folder, WIDTH, HEIGHT)[0], *options, status=2).stderr


@pytest.mark.parametrize("in_place", [False, True])
def test_anchors_and_grids_are_lifted(check, tmp_path, in_place):
    assert check(saved(tmp_path, anchored, in_place=in_place), with_objectness)


def exponential(s):
    """YOLOv3's table."""
    levels = []
    for (y, stride, cells), anchors in zip(anchored_maps(s), ANCHORS, strict=True):
        xy, wh, rest = s.Split(y, [2, 2, 1 + CLASSES], axis=4, outputs=3)
        xy = s.Mul(s.Add(s.Sigmoid(xy), cells), float(stride))
        wh = s.Mul(s.Exp(wh), anchors.reshape(1, 3, 1, 1, 2))
        levels.append(s.Reshape(s.Concat(xy, wh, s.Sigmoid(rest), axis=4), [1, -1, 5 + CLASSES]))
    return s.Concat(*levels, axis=1)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (anchored, "YOLOv5/v7, whose defaults are RGB from 0 to 1, in a centred letterbox"),
        (exponential, "YOLOv3/v4, whose defaults are RGB from 0 to 1, stretched"),
    ],
    ids=["yolov5", "yolov3"],
)
def test_the_log_names_the_family_and_its_defaults(saccade, check, tmp_path, build, words):
    path = saved(tmp_path, build)
    assert check(path, with_objectness)
    assert saccade("detect", "--model", path, picture(tmp_path, WIDTH, HEIGHT)[0]).stderr.count(words) == 1


def test_a_lifted_head_takes_another_size(check, tmp_path):
    larger = saved(tmp_path, anchored, "larger", height=128, width=64)
    check(saved(tmp_path, anchored), with_objectness, "--size", "64x128", oracle=larger, size=(64, 128))


def test_unusual_arithmetic_stays_in_the_graph(saccade, check, tmp_path):
    path = saved(tmp_path, anchored, power=2.1)
    assert not check(path, with_objectness)
    assert "shape alone" not in saccade("inspect", "--model", path).stderr
    assert "holds the size" in refusal(saccade, tmp_path, path, "--size", "64x96")


@pytest.mark.parametrize(
    ("options", "lifted"), [({}, True), ({"bins": 5}, True), ({"classes": 1}, True), ({"offset": 0.0}, False)]
)
def test_boxes_and_scores_apart(check, tmp_path, options, lifted):
    assert check(saved(tmp_path, distances, **options), lambda boxes, scores: (boxes[0], scores[0])) == lifted


def test_a_constant_objectness_is_not_a_class(check, tmp_path):
    def yolov6(s):
        boxes, scores = distances(s)
        return s.Concat(boxes, np.ones((1, 126, 1)), scores, axis=2)

    assert check(saved(tmp_path, yolov6), lambda table: (table[0, :, :4], table[0, :, 5:]))


def test_each_level_as_an_output(check, tmp_path):
    def levels(s):
        return s.Split(anchored(s), [288, 72, 18], axis=1, outputs=3)

    check(saved(tmp_path, levels), lambda *tables: with_objectness(np.concatenate(tables, 1)))


def test_channels_last_input(check, tmp_path):
    def converted(s):
        return anchored(s, image=s.Transpose(s.input("images", [1, HEIGHT, WIDTH, 3]), perm=[0, 3, 1, 2]))

    assert check(
        saved(tmp_path, converted), with_objectness, feed=lambda rgb: rgb.transpose(0, 2, 3, 1) / 255
    )


def ssd_outputs(scores, boxes):
    return boxes[0] * [WIDTH, HEIGHT, WIDTH, HEIGHT], scores[0] * [0, 1, 1]


def test_ssd(saccade, check, tmp_path):
    path = saved(tmp_path, ssd)
    assert "shape alone" not in saccade("inspect", "--model", path).stderr
    check(path, ssd_outputs, feed=lambda rgb: (rgb - 127) / 128)


def test_ssd_without_priors_is_refused(saccade, tmp_path):
    assert "anchors or priors" in refusal(saccade, tmp_path, saved(tmp_path, ssd, decoded=False))


def test_raw_maps_take_published_anchors_or_a_cards(saccade, check, tmp_path):
    def decoder(anchors):
        def decode(*maps):
            tables = []
            for y, stride, sizes in zip(maps, STRIDES, anchors, strict=True):
                y = 1 / (1 + np.exp(-y))
                y[..., :2] = (2 * y[..., :2] - 0.5 + np.stack(np.indices(y.shape[2:4])[::-1], -1)) * stride
                y[..., 2:4] = (2 * y[..., 2:4]) ** 2 * sizes.reshape(3, 1, 1, 2)
                tables.append(y.reshape(1, -1, 5 + CLASSES))
            return with_objectness(np.concatenate(tables, 1))

        return decode

    path = saved(tmp_path, lambda s: [level[0] for level in anchored_maps(s)])
    assert "holds no anchors" in saccade("inspect", "--model", path).stderr
    check(path, decoder(PUBLISHED))
    card = tmp_path / "card.yaml"
    card.write_text(json.dumps({"path": path.name, "anchors": ANCHORS.ravel().tolist()}))
    check(card, decoder(ANCHORS), oracle=path)
    assert "boxes would be misplaced" in refusal(saccade, tmp_path, path, "--size", "100x64")


def split_for_nms(s):
    boxes, objectness, classes = s.Split(anchored(s), [4, 1, CLASSES], axis=2, outputs=3)
    return boxes, s.Mul(classes, objectness)


@pytest.mark.parametrize("across_classes", [False, True])
def test_embedded_nms_gives_its_settings(check, tmp_path, across_classes):
    def yolov7(s):
        boxes, scores = split_for_nms(s)
        boxes = s.MatMul(boxes, [[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]])
        best, labels = s.ReduceMax(scores, axes=[2]), s.Cast(s.ArgMax(scores, axis=2), to=1)
        apart = s.Add(boxes, s.Mul(labels, 0.0 if across_classes else 640.0))
        chosen = s.NonMaxSuppression(apart, s.Transpose(best, perm=[0, 2, 1]), [100], [0.2], [0.3])
        rows = s.Gather(chosen, [0, 2], axis=1)
        image = s.Cast(s.Gather(chosen, [0], axis=1), to=1)
        return s.Concat(image, *(s.GatherND(x, rows) for x in (boxes, labels, best)), axis=1)

    oracle = saved(tmp_path, anchored, "oracle")
    assert check(
        saved(tmp_path, yolov7), with_objectness, oracle=oracle, iou=0.2, across_classes=across_classes
    )


def test_tensorrt_plugin(check, tmp_path):
    def plugin(s):
        return s.EfficientNMS_TRT(*split_for_nms(s), outputs=4, domain="TRT", box_coding=1, iou_threshold=0.3)

    assert check(
        saved(tmp_path, plugin), with_objectness, oracle=saved(tmp_path, anchored, "oracle"), iou=0.3
    )


def test_a_selection_that_changes_its_boxes_is_refused(saccade, tmp_path):
    def shifted(s):
        boxes, scores = distances(s)
        best, rows = s.TopK(s.ReduceMax(scores, axes=[2]), [20], axis=1, outputs=2)
        return s.Concat(s.Add(s.GatherElements(boxes, s.Tile(rows, [1, 1, 4]), axis=1), 5.0), best, axis=2)

    assert "not a detection head" in refusal(saccade, tmp_path, saved(tmp_path, shifted))


def test_mask_weights_are_refused_without_metadata(saccade, tmp_path):
    def segmenter(s):
        boxes, scores = distances(s)
        return s.Concat(boxes, scores, s.Log(scores), axis=2)

    assert "segmentation" in refusal(saccade, tmp_path, saved(tmp_path, segmenter))


def dense(s, *shape):
    """Numbers from 0 to 1 that belong to no cell, so that probing learns nothing."""
    x = s.Flatten(list(features(s, image="images" if s.inputs else None))[-1][0])
    return s.Reshape(s.Sigmoid(s.MatMul(x, s.random.normal(0, 0.2, (48, np.prod(shape))))), [1, *shape])


def test_a_familys_shapes_are_enough_with_a_warning(saccade, check, tmp_path):
    def yolov8(s):
        return s.Mul(dense(s, 7, 126), np.array([[WIDTH], [HEIGHT], [20], [20], [1], [1], [1]], float))

    def boxes_and_scores(s):
        return s.Softmax(dense(s, 30, 3)), s.Add(s.Mul(dense(s, 30, 4), 0.5), [0, 0, 0.5, 0.5])

    path = saved(tmp_path, yolov8)
    assert "read as yolov8 from its shape alone" in saccade("inspect", "--model", path).stderr
    check(path, lambda y: (corners(y[0].T), y[0, 4:].T))
    check(saved(tmp_path, boxes_and_scores), ssd_outputs, feed=lambda rgb: (rgb - 127) / 128)


def test_final_rows_need_labels(saccade, tmp_path):
    s = Sketch()
    rows = np.array([[[5, 6, 30, 40, 0.9, 2], [5, 6, 31, 40, 0.8, 2], [50, 9, 70, 33, 0.7, 0], [0] * 6]])
    output = s.Add(s.Mul(dense(s, 4, 6), 0.0), rows)
    assert "not a detection head" in refusal(saccade, tmp_path, s.save(tmp_path / "bare.onnx", output))
    path = s.save(tmp_path / "model.onnx", output, metadata={"task": "detect", "names": "[a, b, c]"})
    assert_same_detections(detect(saccade, path, picture(tmp_path, WIDTH, HEIGHT)[0]), rows[0], WIDTH, HEIGHT)


def test_a_card_names_an_unrecognised_head(saccade, check, tmp_path):
    path = saved(tmp_path, lambda s: dense(s, 20, 7))
    assert "write `head:` in a card" in refusal(saccade, tmp_path, path)
    card = tmp_path / "card.yaml"
    card.write_text(f"path: {path.name}\nhead: detr\n")
    check(card, lambda y: (corners(y[0]) * [WIDTH, HEIGHT, WIDTH, HEIGHT], y[0, :, 4:]), oracle=path)


@pytest.mark.parametrize(
    "names", ["{0: 'cat', 1: \"dog's bowl\", 2: 'café: 1'}", '["cat", "dog\'s bowl", "caf\\u00e9: 1"]']
)
def test_labels_come_from_the_metadata(saccade, tmp_path, names):
    sketch = Sketch()
    path = sketch.save(tmp_path / "model.onnx", anchored(sketch), metadata={"names": names})
    output = saccade("detect", "--model", path, picture(tmp_path, WIDTH, HEIGHT)[0], "--json").stdout
    found = {(one["class_id"], one["label"]) for one in json.loads(output)["detections"]}
    assert found == {(0, "cat"), (1, "dog's bowl"), (2, "café: 1")}
