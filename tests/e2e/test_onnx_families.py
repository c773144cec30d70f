"""Families that the test data lacks, as their makers export them.

SACCADE_ONNX_EXPORTS names the folder that tests/onnx/export_families.py has filled.
"""

import os
from pathlib import Path

import numpy as np
import pytest
from instances import assert_same_corners, decode_mask, found_in
from onnx_oracle import (
    assert_close,
    assert_same_detections,
    corners,
    detect,
    infer,
    overlap,
    picture,
    run_reference,
    suppress,
    threshold_for,
)

pytestmark = pytest.mark.slow

SIZE = (160, 128)
OTHER_SIZES = {
    "yolo11-default": (640, 640),
    "ssdlite": (320, 320),
    "yolov8-p6": (192, 128),
    "yolo11-cls": (64, 64),
    "mobilenet_v3_small": (64, 64),
    "shufflenet_v2_x0_5": (64, 64),
}
TABLES = [
    *"yolo11 yolo11-default yolo11-dynamic yolo11-unsimplified yolo11-1class yolo11-2class".split(),
    *"yolov3-tiny yolov5u yolov6 yolov8-p6 yolov8-ghost-p2 yolov9 yolo12 yolo26".split(),
]
END_TO_END = "yolov10 yolo26-end2end yolo26-1class yolo26-dynamic".split()
EMBEDDED_NMS = {"yolo11-nms": {"iou": 0.5}, "yolo11-nms-dynamic": {"iou": 0.7, "across_classes": True}}
WITH_EXTRAS = "yolo11-seg yolo11-pose yolo11-obb".split()
OTHER_EXPORTS_WITH_EXTRAS = [
    *"yolo11-seg-nms yolo11-pose-nms yolo11-obb-nms yolo11-seg-dynamic yolo11-obb-half".split(),
    *"yolo26-seg yolo26-pose yolo26-obb".split(),
]
OTHER_TASKS = {
    "yolo11-cls": "classification",
    "mobilenet_v3_small": "classification",
    "shufflenet_v2_x0_5": "classification",
}


@pytest.fixture(scope="module")
def export():
    if "SACCADE_ONNX_EXPORTS" not in os.environ:
        pytest.skip("SACCADE_ONNX_EXPORTS is not set")
    return lambda name: Path(os.environ["SACCADE_ONNX_EXPORTS"]) / f"{name}.onnx"


@pytest.mark.parametrize(
    "name", [*TABLES, *WITH_EXTRAS, *OTHER_TASKS, "yolo11-half", "yolox", "yolox-decoded", "ssdlite"]
)
def test_outputs(saccade, export, tmp_path, name):
    x = picture(tmp_path, *OTHER_SIZES.get(name, SIZE))[1] / (1 if "yolox" in name else 255)
    assert_close(infer(saccade, tmp_path, export(name), [x]), run_reference(export(name), x))


@pytest.mark.parametrize("name", [*END_TO_END, *EMBEDDED_NMS])
def test_selected_outputs(saccade, export, tmp_path, name):
    """Scores that nearly tie may change places, so each of the best rows is looked for."""
    x = picture(tmp_path, *SIZE)[1] / 255
    actual, expected = (
        infer(saccade, tmp_path, export(name), [x])["output0"],
        run_reference(export(name), x)["output0"],
    )
    assert actual.shape == expected.shape and expected[0, 2, 4] > 0
    np.testing.assert_allclose(actual[..., 4], expected[..., 4], atol=1e-4)
    for row in expected[0, :250]:
        assert np.abs(actual[0] - row).max(1).min() < 0.01


@pytest.mark.parametrize("name", ["yolo11", "yolo11-batch2", "yolo11-dynamic", "yolo11-unsimplified"])
def test_any_batch(saccade, export, tmp_path, name):
    x = np.concatenate([picture(tmp_path, *SIZE, seed)[1] for seed in range(3)]) / 255
    assert_close(infer(saccade, tmp_path, export(name), [x]), run_reference(export("yolo11-dynamic"), x))


def check_table(saccade, path, oracle, folder, size, **nms):
    image, rgb = picture(folder, *size)
    table = run_reference(oracle, rgb / 255)["output0"][0].T.astype(np.float32)
    score = threshold_for(table[:, 4:])
    found = detect(
        saccade, path, image, "--precision", "fp32", "--score", score, "--size", "{}x{}".format(*size)
    )
    assert_same_detections(found, suppress(corners(table), table[:, 4:], score, **nms), *size)


@pytest.mark.parametrize("name", TABLES)
def test_detections(saccade, export, tmp_path, name):
    check_table(saccade, export(name), export(name), tmp_path, OTHER_SIZES.get(name, SIZE))


@pytest.mark.parametrize("name", ["yolo11", "yolo11-unsimplified", "yolo11-batch2", *EMBEDDED_NMS])
def test_detections_at_another_size(saccade, export, tmp_path, name):
    check_table(
        saccade, export(name), export("yolo11-dynamic"), tmp_path, (96, 224), **EMBEDDED_NMS.get(name, {})
    )


@pytest.mark.parametrize(
    ("name", "oracle", "size"),
    [*((name, name, SIZE) for name in END_TO_END), ("yolo26-end2end", "yolo26-dynamic", (96, 224))],
)
def test_end_to_end_detections(saccade, export, tmp_path, name, oracle, size):
    image, rgb = picture(tmp_path, *size)
    rows = run_reference(export(oracle), rgb / 255)["output0"][0]
    score = threshold_for(rows[:, 4])
    found = detect(
        saccade, export(name), image, "--precision", "fp32", "--score", score, "--size", "{}x{}".format(*size)
    )
    assert_same_detections(found, rows[rows[:, 4] > score], *size)


@pytest.mark.parametrize("name", ["yolox", "yolox-decoded"])
def test_yolox_detections(saccade, export, tmp_path, name):
    image, rgb = picture(tmp_path, *SIZE)
    (table,) = run_reference(export("yolox-decoded"), rgb[:, ::-1].copy()).values()
    scores = table[0, :, 4:5] * table[0, :, 5:]
    score = threshold_for(scores)
    found = detect(saccade, export(name), image, "--precision", "fp32", "--score", score)
    assert_same_detections(found, suppress(corners(table[0]), scores, score), *SIZE)


def test_ssdlite_detections(saccade, export, tmp_path):
    image, rgb = picture(tmp_path, 320, 320)
    scores, boxes = (x[0] for x in run_reference(export("ssdlite"), (rgb - 127) / 128).values())
    scores[:, 0] = 0
    score = threshold_for(scores)
    found = detect(saccade, export("ssdlite"), image, "--precision", "fp32", "--score", score)
    assert_same_detections(found, suppress(boxes * 320, scores, score), 320, 320)


@pytest.mark.parametrize("name", ["yolo11", "yolo11-default", "yolo26-end2end"])
def test_attention_goes_through_quantize(saccade, export, tmp_path, name):
    """Random weights have no accuracy to keep, so this asks only that the strongest detections survive."""
    (tmp_path / "frames").mkdir()
    for seed in range(32):
        picture(tmp_path, *SIZE, seed)[0].replace(tmp_path / "frames" / f"{seed}.png")
    sac = tmp_path / "model.sac"
    saccade(
        "quantize", "--model", export(name), "--calibration", tmp_path / "frames", "--max-loss", 50, "-o", sac
    )
    image = picture(tmp_path, 96, 224)[0]
    exact, rounded = (
        detect(saccade, path, image, "--size", "96x224", "--score", 0.05) for path in (export(name), sac)
    )
    kept = [any(row[5] == other[5] and overlap(row, other) > 0.5 for other in rounded) for row in exact[:20]]
    assert len(kept) == 20 and sum(kept) >= 18


@pytest.mark.parametrize("name", [*WITH_EXTRAS, *OTHER_EXPORTS_WITH_EXTRAS])
def test_extras_agree_with_ultralytics(saccade, export, name):
    """It keeps only an anchor's best class, so each of its best is looked for among ours."""
    theirs, options = np.load(export(name).with_suffix(".npz")), ["--precision", "fp32"]
    if "nms" not in name:
        options += ["--iou", float(theirs["iou"])]
    found = found_in(saccade, export(name), export(name).with_suffix(".png"), *options)
    pixels, missing = 1 if "half" in name else 0.1, 0
    rows = list(zip(*(theirs[key][:20] for key in ("boxes", "scores", "classes", "carried")), strict=True))
    for box, score, label, carried in rows:
        same = [
            one
            for one in found
            if one["class_id"] == label
            and abs(one["score"] - score) < pixels / 50
            and np.abs(one["box"] - np.clip(box, 0, SIZE * 2)).max() < pixels
        ]
        if not same:  # An anchor's second class has suppressed it.
            missing += 1
        elif "obb" in name:
            assert_same_corners(same[0]["corners"], carried, pixels)
        elif "pose" in name:
            ours = np.array(same[0]["keypoints"])
            np.testing.assert_allclose(np.clip(ours, 0, [*SIZE, 1]), carried, atol=0.02)
        else:  # Its crop is by pixels' corners, and ours by their centres.
            x1, y1, x2, y2 = np.int32(box) + [1, 1, 0, 0]
            assert (decode_mask(same[0]["mask"]) != carried)[y1:y2, x1:x2].mean() < 0.002
    assert len(rows) >= 3 and missing <= len(rows) // 4


@pytest.mark.parametrize("name", OTHER_TASKS)
def test_other_tasks_are_refused_by_name(saccade, export, tmp_path, name):
    message = saccade("detect", "--model", export(name), picture(tmp_path, *SIZE)[0], status=2).stderr
    assert f" {OTHER_TASKS[name]}" in message.replace("(", " ")
