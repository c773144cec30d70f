"""Detection transformers as their makers export them, against their makers' own post-processing.

SACCADE_ONNX_EXPORTS names the folder that tests/onnx/export_transformers.py has filled.
"""

import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from onnx_oracle import (
    assert_close,
    assert_same_detections,
    detect,
    infer,
    run_reference,
    threshold_for,
)

pytestmark = pytest.mark.slow

BARE = ["rt-detr-bare", "d-fine-bare", "detr", "detr-r50", "rf-detr"]
NAMES = [
    *BARE,
    "rt-detr-hugging-face",
    "rt-detr-v2-discrete",
    *"rt-detr rt-detr-v2 rt-detr-v2-dynamo rt-detr-ultralytics d-fine deim".split(),
]


@pytest.fixture
def export(tmp_path):
    """The file, its picture as a file and as pixels, and the rows that its makers' code finds there."""
    if "SACCADE_ONNX_EXPORTS" not in os.environ:
        pytest.skip("SACCADE_ONNX_EXPORTS is not set")

    def load(name):
        path = Path(os.environ["SACCADE_ONNX_EXPORTS"]) / f"{name}.onnx"
        made = np.load(path.with_suffix(".npz"))
        cv2.imwrite(str(tmp_path / "picture.png"), made["rgb"][..., ::-1])
        return path, tmp_path / "picture.png", made["rgb"], made["rows"]

    return load


@pytest.mark.parametrize("name", NAMES)
def test_detections(saccade, export, name):
    path, image, rgb, rows = export(name)
    score, (height, width) = threshold_for(rows[:, 4], 30), rgb.shape[:2]
    found = detect(
        saccade, path, image, "--precision", "fp32", "--score", score, "--size", f"{width}x{height}"
    )
    assert_same_detections(found, rows[rows[:, 4] > score], width, height)


@pytest.mark.parametrize("name", NAMES)
def test_nothing_is_left_spelt_out(saccade, export, name):
    kernels = saccade("inspect", "--model", export(name)[0], "--backend", "cpu").stdout
    assert "layer_norm_f32" in kernels and "attention_f32" in kernels and "grid_sample" not in kernels
    assert name.startswith(("d-fine", "deim")) or "matmul_f32" not in kernels


@pytest.mark.parametrize("name", BARE)
def test_outputs_match_onnx_runtime(saccade, export, tmp_path, name):
    """Queries whose scores nearly tie may change places, so the rows are put in the order of their boxes."""
    path, _, rgb, _ = export(name)
    inputs = [rgb.transpose(2, 0, 1)[None].astype(np.float32) / 255]
    if name == "detr-r50":
        inputs.append(np.ones((1, *rgb.shape[:2]), np.int64))
    actual, expected = infer(saccade, tmp_path, path, inputs), run_reference(path, *inputs)
    (boxes,) = (key for key, tensor in expected.items() if tensor.shape[-1] == 4)
    order = np.abs(expected[boxes][0, :, None] - actual[boxes][0]).max(-1).argmin(1)
    assert_close({key: tensor[:, order] for key, tensor in actual.items()}, expected)


def test_rt_detr_goes_through_quantize(saccade, export, data, tmp_path):
    """Random weights have no accuracy to keep, so this asks only that the best scores keep their mean."""
    path, image, _, rows = export("rt-detr")
    (tmp_path / "frames").mkdir()
    for frame in sorted((data / "calibration").glob("*.jpg"))[:12]:
        (tmp_path / "frames" / frame.name).symlink_to(frame)
    sac, options = tmp_path / "model.sac", ["--calibration", tmp_path / "frames", "--max-loss", 50, "--json"]
    assert json.loads(saccade("quantize", "--model", path, *options, "-o", sac).stdout)["int8_share"] > 0.8
    found = detect(saccade, sac, image, "--score", rows[-1, 4])
    assert len(found) >= 30 and found[:30, 4].mean() == pytest.approx(rows[:30, 4].mean(), rel=0.1)


def test_coco_labels_follow_its_category_ids(saccade, export):
    path, image, _, _ = export("detr-r50")
    found = saccade("detect", "--model", path, image, "--size", "512x384", "--labels", "coco").stdout
    assert all(name in found for name in ("bicycle", "car", "dog", "potted plant"))
