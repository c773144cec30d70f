"""Video through NVDEC into the detector, on a real GPU. Run with -s to see the figures.

$SACCADE_YOLOV8N_SAC may name a yolov8n that has been quantised already, which saves doing it here.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

FRAMES = 603


@pytest.fixture(scope="module")
def video(saccade, sample, data):
    report = json.loads(saccade("inspect", "--model", sample, "--json").stdout)
    if report["backend"] == "cpu":
        pytest.skip("there is no GPU")
    if subprocess.run(["gst-inspect-1.0", "--exists", "nvh265dec"], check=False).returncode != 0:
        pytest.skip("GStreamer has no nvh265dec")
    return data / "video" / "Retail02_short.mp4"


@pytest.fixture(scope="module")
def yolov8n(saccade, video, data, tmp_path_factory):
    if "SACCADE_YOLOV8N_SAC" in os.environ:
        return os.environ["SACCADE_YOLOV8N_SAC"]
    path = tmp_path_factory.mktemp("model") / "yolov8n.sac"
    source = data / "models" / "onnx" / "yolov8n.onnx"
    saccade("quantize", "--model", source, "--calibration", data / "calibration", "-o", path)
    return path


def test_detect_reports_every_frame_and_copies_none(saccade, video, yolov8n):
    result = saccade("detect", "--model", yolov8n, "--json", video, timeout=60)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    labels = Counter(found["label"] for line in lines for found in line["detections"])
    print(f"\n{result.stderr}{labels.most_common(5)}")
    assert [line["frame"] for line in lines] == list(range(FRAMES))
    assert "decoder nvh265dec, frames in CUDA memory, read in place" in result.stderr
    assert "no frames copied" in result.stderr
    assert labels["person"] > FRAMES / 2


def test_sixteen_streams_lose_nothing_stay_on_the_gpu_and_match_a_solo_run(saccade, video, yolov8n):
    result = saccade("bench", "--model", yolov8n, "--input", video, "--streams", 16, "--json", timeout=120)
    report = json.loads(result.stdout)
    warnings = "".join(line for line in result.stderr.splitlines(True) if "warning" in line)
    print(
        f"\n{warnings}{result.stdout}{report['fps'] / report['decode_fps']:.1%} of the rate of decoding alone"
    )
    assert (report["decoder"], report["route"]) == ("nvh265dec", "CUDA memory, read in place")
    assert report["frames"] == 16 * FRAMES * report["repeats"] and report["seconds"] >= 10
    assert (report["lost"], report["copies"], report["mismatches"]) == (0, 0, 0)


def test_a_second_model_on_every_person_copies_no_frame(program, video, yolov8n):
    script = Path(__file__).resolve().parents[2] / "benchmarks" / "second_model.py"
    command = [sys.executable, script, "--program", program, "--model", yolov8n, "--video", video]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=300).stdout)
    print(f"\n{report}")
    assert report["with"]["copies"] == 0 and report["with"]["crops"] > 16
