"""`detect` against the graph's own outputs, for each kind of head."""

import json
from functools import partial

import numpy as np
import pytest
from onnx_heads import (
    ANCHORS,
    CLASSES,
    HEIGHT,
    PUBLISHED,
    STRIDES,
    WIDTH,
    anchored,
    anchored_maps,
    compare,
    distances,
    features,
    refusal,
    saved,
    split_for_nms,
    ssd,
    with_objectness,
)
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


@pytest.fixture
def check(saccade, tmp_path):
    return partial(compare, saccade, tmp_path)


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
    assert "from its shape" not in saccade("inspect", "--model", path).stderr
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
    assert "from its shape" not in saccade("inspect", "--model", path).stderr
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


def cell_centres(anchors=1):
    levels = [
        (np.stack(np.indices((HEIGHT // s, WIDTH // s))[::-1], -1).reshape(-1, 2) + 0.5) * s for s in STRIDES
    ]
    return np.concatenate([np.tile(level, (anchors, 1)) for level in levels])


def dense_table(s, anchors=1, spread=(8, 8), scores=1.0):
    """Centres that stray from their cells' by up to half of `spread`, sizes, and scores."""
    centres = cell_centres(anchors)
    columns = 7 if anchors == 1 else 8
    table = s.Mul(dense(s, len(centres), columns), [*map(float, spread), 20, 20, *[scores] * (columns - 4)])
    table = s.Add(table, np.pad(centres - np.divide(spread, 2), [(0, 0), (0, columns - 2)]))
    return s.Transpose(table, perm=[0, 2, 1]) if anchors == 1 else table


def dense_pair(s, scores=lambda s, x: s.Softmax(x), shift=0.5):
    return scores(s, dense(s, 30, 3)), s.Add(s.Mul(dense(s, 30, 4), 0.5), [0.0, 0, shift, shift])


def test_a_familys_shapes_are_taken_once_a_trial_bears_them_out(saccade, check, tmp_path):
    path = saved(tmp_path, dense_table)
    assert "read as yolov8 from its shape" in saccade("inspect", "--model", path).stderr
    check(path, lambda y: (corners(y[0].T), y[0, 4:].T))
    check(saved(tmp_path, dense_table, anchors=3), with_objectness)
    check(saved(tmp_path, dense_pair), ssd_outputs, feed=lambda rgb: (rgb - 127) / 128)


FALSE_GUESSES = {
    "yolov8, but its boxes do not follow": lambda s: s.Mul(
        dense(s, 7, 126), np.array([[WIDTH, HEIGHT, 20, 20, 1, 1, 1.0]]).T
    ),
    "yolov8, but it gives a score of": lambda s: dense_table(s, scores=-4.0),
    "yolov5, but it gives a score of": lambda s: dense_table(s, anchors=3, scores=80.0),
    "yolov5, but its boxes are all within": lambda s: dense(s, 378, 8),
    "ssd, but its scores do not add up": lambda s: dense_pair(s, scores=lambda s, x: x),
    "ssd, but its boxes end before": lambda s: dense_pair(s, shift=0.0),
}


@pytest.mark.parametrize("words", FALSE_GUESSES)
def test_a_guess_that_the_numbers_belie_is_refused(saccade, tmp_path, words):
    message = refusal(saccade, tmp_path, saved(tmp_path, FALSE_GUESSES[words]))
    assert words in message and "    path: model.onnx\n    head: " in message


def test_unexplained_rows_of_box_score_and_class_get_nms(saccade, tmp_path):
    def rows(s):
        centres = cell_centres(3)
        boxes = s.Add(dense(s, 378, 4), np.concatenate([centres - 20, centres + 20], 1))
        scores = s.Mul(dense(s, 378, 3), s.random.uniform(0, 1, (378, 1)) * np.eye(3)[np.arange(378) % 3])
        return s.Concat(boxes, s.ReduceMax(scores, axes=[2]), s.Cast(s.ArgMax(scores, axis=2), to=1), axis=2)

    path = saved(tmp_path, rows)
    image, rgb = picture(tmp_path, WIDTH, HEIGHT)
    ((table,),) = run_reference(path, rgb / 255).values()
    scores = table[:, 4:5] * np.eye(3)[table[:, 5].astype(int)]
    score = threshold_for(scores, 100)
    expected = suppress(table[:, :4], scores, score)
    assert len(expected) < 90
    (tmp_path / "card.yaml").write_text(f"path: {path.name}\nhead: rows\n")
    for model in (path, tmp_path / "card.yaml"):
        found = detect(saccade, model, image, "--precision", "fp32", "--score", score)
        assert_same_detections(found, expected, WIDTH, HEIGHT)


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
