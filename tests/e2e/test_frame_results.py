"""What goes wrong with one frame is reported, and touches no other."""

import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image
from running import SAMPLE, blank_camera, free_port, read_lines, still_camera

# Every box scores 0.9, times the brightest pixel over itself: on a black picture that is 0 / 0.
NETWORK = """
<ir_version: 8, opset_import: ["" : 13]>
g (float[1,3,32,32] x) => (float[1,5,{count}] y) {{
  brightest = ReduceMax<keepdims = 0>(x)
  one = Div(brightest, brightest)
  y = Mul(rows, one)
}}
"""


def boxes_in_a_grid(folder, count):
    """A card for a model that finds `count` boxes that do not touch."""
    x, y = np.arange(count) % 32, np.arange(count) // 32
    rows = np.float32([[x, y, x + 0.5, y + 0.5, np.full(count, 0.9)]])
    network = onnx.parser.parse_model(NETWORK.format(count=count))
    network.graph.initializer.append(numpy_helper.from_array(rows, "rows"))
    onnx.save(network, folder / "grid.onnx")
    (folder / "grid.yaml").write_text("path: grid.onnx\nhead: corners\nresize: stretch\nlabels: [cell]\n")
    return folder / "grid.yaml"


def metric(running, name):
    lines = running.get("/metrics")[1].decode().splitlines()
    return next(float(line.split()[-1]) for line in lines if line.startswith(f"saccade_{name}{{"))


def test_a_picture_that_overflows_fails_alone(saccade, tmp_path):
    pictures = tmp_path / "pictures"
    pictures.mkdir()
    for name, level in (("a", 9), ("b", 0), ("c", 9)):
        Image.new("L", (32, 32), level).save(pictures / f"{name}.png")
    model = boxes_in_a_grid(tmp_path, 8)
    result = saccade("detect", "--json", "-m", model, "--backend", "cpu", "--batch", 3, pictures, status=1)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(line["source"][-5:], len(line["detections"])) for line in lines] == [("a.png", 8), ("c.png", 8)]
    assert "b.png has no result" in result.stderr and "an infinity or a NaN" in result.stderr


def test_a_camera_or_a_file_that_overflows_stops_no_other(service, tmp_path):
    (tmp_path / "pictures").mkdir()
    Image.new("L", (32, 32)).save(tmp_path / "pictures" / "a.png")
    shutil.copy(SAMPLE / "picture.jpg", tmp_path / "pictures" / "b.jpg")
    running = service(
        {
            "models": {"m": {"path": str(boxes_in_a_grid(tmp_path, 8)), "backend": "cpu", "batch": 4}},
            "cameras": {"gate": still_camera(), "dark": blank_camera(), "file": {"uri": "pictures"}},
            "http": {"listen": f"127.0.0.1:{free_port()}"},
        }
    )
    running.until(
        lambda _: running.camera("file")["state"] == "failed" and running.camera("dark")["drops"] > 2
    )
    running.more_frames(3)
    assert "a.png" in running.camera("file")["error"] and running.camera("file")["frames"] == 1
    assert metric(running, "model_overflowed_frames_total") > 1
    assert running.log().count("dark: frame") == 1
    assert {line["source"] for line in read_lines(tmp_path / "stdout.jsonl")} == {"gate", "file"}


@pytest.mark.parametrize(("count", "warnings"), [(300, 0), (301, 1), (1024, 1)])
def test_boxes_past_the_cap_get_one_warning(saccade, tmp_path, count, warnings):
    pictures = [SAMPLE / "picture.jpg"] * 2
    result = saccade("detect", "--json", "--model", boxes_in_a_grid(tmp_path, count), *pictures)
    assert [len(json.loads(line)["detections"]) for line in result.stdout.splitlines()] == [300, 300]
    assert result.stderr.count("more than 300 detections") == warnings
    assert result.stderr.count("raise max-detections") == warnings


def count_kept(saccade, model, *flags):
    result = saccade("detect", "--json", "--model", model, SAMPLE / "picture.jpg", *flags)
    return len(json.loads(result.stdout)["detections"]), "raise max-detections" in result.stderr


@pytest.mark.parametrize("most", [1, 1023, 1024, 4096])
def test_max_detections_moves_the_cap(saccade, tmp_path, most):
    kept = count_kept(saccade, boxes_in_a_grid(tmp_path, 1024), "--max-detections", most)
    assert kept == (min(most, 1024), most < 1024)


def test_the_cap_of_a_card_or_a_sac_file_holds_unless_a_flag_is_given(saccade, sample, tmp_path):
    card, sac = boxes_in_a_grid(tmp_path, 1024), tmp_path / "a.sac"
    card.write_text(card.read_text() + "max-detections: 500\n")
    assert count_kept(saccade, card) == (500, True)
    assert count_kept(saccade, card, "--max-detections", 600) == (600, True)
    saccade("quantize", "-m", sample, "--calibration", SAMPLE / "clip.mp4", "--max-detections", 2, "-o", sac)
    assert count_kept(saccade, sac) == (2, True)
    assert count_kept(saccade, sac, "--max-detections", 300) == (3, False)


def test_the_service_counts_truncated_frames(service, tmp_path):
    running = service(
        {
            "models": {"m": {"path": str(boxes_in_a_grid(tmp_path, 400)), "backend": "cpu"}},
            "cameras": {"gate": still_camera()},
            "http": {"listen": f"127.0.0.1:{free_port()}"},
        }
    )
    running.more_frames(3)
    assert metric(running, "model_truncated_frames_total") >= 3
    assert running.log().count("more than 300 detections") == 1

    running.config["models"]["m"]["max-detections"] = 400
    assert running.reload() == ""
    running.more_frames(3)
    counts = [len(line["detections"]) for line in read_lines(tmp_path / "stdout.jsonl")]
    assert (counts[0], counts[-1]) == (300, 400)
