"""`saccade doctor --report`, on stand-ins for a Jetson whose JPEG decoder crashes."""

# ruff: noqa: F401, F811 (the fixtures of jetsons.py)
import json
import platform
import re

from jetsons import few_plugins, jetson
from running import SAMPLE


def test_the_report_is_whole_private_and_heeded(jetson, tmp_path):
    board = jetson("4", "JPEG crashes", "cuTexObjectCreate")
    result = board.run("doctor", "--report", tmp_path / "report.json", "--json", status=1)
    text = (tmp_path / "report.json").read_text()
    report = json.loads(text)
    assert report == json.loads(result.stdout) and report["complete"] and not report["healthy"]
    routes = {check["name"]: check for check in report["routes"] if "/dev/" not in check["name"]}
    assert {name: check["result"] for name, check in routes.items()} == {
        "h264-in-place": "failed",
        "h264-copy": "passed",
        "h264-software": "passed",
        "mjpeg-in-place": "failed",
        "mjpeg-copy": "failed",
        "mjpeg-software": "passed",
        "csi-in-place csi://0": "failed",
        "csi-copy csi://0": "passed",
    }
    assert "cuTexObjectCreate failed" in routes["h264-in-place"]["detail"]
    assert routes["mjpeg-copy"]["detail"].startswith("it died of signal 9")
    assert {check["result"] for check in report["self_test"] + report["timings"]} == {"passed"}
    timings = {check["name"]: check["bench"] for check in report["timings"]}
    assert len(timings["layers"]["layers"]) >= 8 and timings["sample"]["ms"] > 0
    assert timings["sample video"]["decoder"] == "nvv4l2decoder"
    assert report["versions"]["cuda_driver"] == "10.2" and "nvv4l2decoder" in report["versions"]
    assert f'"{platform.node()}' not in text and not re.search(r'[" ]/(home|tmp|root)/', text)

    board.end_fault("cuTexObjectCreate")
    log = board.detect(SAMPLE / "clip.mp4", "--frames", 1)
    assert "the route h264-in-place has failed on this machine" in log and "copied there from the GPU" in log


def test_mistakes_in_the_arguments(saccade, tmp_path):
    assert "h264-in-place, h264-copy" in saccade("doctor", "--route", "h264", status=2).stderr
    assert "--camera needs --route" in saccade("doctor", "--camera", "csi://0", status=2).stderr
    missing = tmp_path / "no-such-folder" / "report.json"
    assert str(missing) in saccade("doctor", "--report", missing, status=1).stderr
