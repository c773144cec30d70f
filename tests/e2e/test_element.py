"""The plug-in, from gst-launch-1.0. tests/bindings has its metadata, seeks and changes of caps."""

import json
import os
import re
import subprocess

import pytest
from conftest import ROOT


@pytest.fixture(scope="module")
def shell(program, tmp_path_factory):
    plugins = program.parent / "gstreamer-1.0"
    if not (plugins / "libgstsaccade.so").exists():
        pytest.skip("the element is not built")
    registry = tmp_path_factory.mktemp("gstreamer") / "registry.bin"  # The user's must not record this build.
    env = {**os.environ, "GST_PLUGIN_PATH": str(plugins), "GST_REGISTRY": str(registry)}

    def run(command, fails=False, **more):
        result = subprocess.run(
            command, shell=True, cwd=ROOT, env={**env, **more}, capture_output=True, text=True, timeout=600
        )
        assert (result.returncode != 0) == fails, result.stdout[-2000:] + result.stderr
        return result

    return run


def posted(output):
    """The JSON of each message that gst-launch-1.0 has printed."""
    quoted = re.findall(r'saccade, .* json=\(string\)"(.*)";', output)
    return [json.loads(re.sub(r"\\(.)", r"\1", text)) for text in quoted]


def detected(saccade, *arguments):
    return [json.loads(line) for line in saccade("detect", "--json", *arguments).stdout.splitlines()]


def without_source(lines):
    return [{**line, "source": None} for line in lines]


def test_the_manuals_pipeline_gives_detects_lines(shell, saccade, sample):
    command = re.search(r"```sh\n(.*?)```", (ROOT / "docs/gstreamer.md").read_text(), re.DOTALL)[1]
    lines = posted(shell(command).stdout)
    assert len(lines) == 50 and len(lines[0]["detections"]) == 3
    expected = detected(saccade, "-m", sample, "--score", 0.4, "--batch", 1, sample.with_name("clip.mp4"))
    assert without_source(lines) == without_source(expected)


@pytest.mark.parametrize("frames", [8, pytest.param(377, marks=pytest.mark.slow)])
def test_it_leaves_out_a_letterboxs_padding_as_detect_does(shell, saccade, data, frames):
    model, video = data / "models/onnx/yolov8n.onnx", data / "video/car-detection.mp4"
    source = f"filesrc location={video} ! decodebin ! identity eos-after={frames + 1}"
    lines = posted(
        shell(f"gst-launch-1.0 -m {source} ! saccadedetect model={model} score=0.002 ! fakesink").stdout
    )
    expected = detected(saccade, "-m", model, "--batch", 1, "--score", 0.002, "--frames", frames, video)
    assert len(lines) >= frames and any(line["detections"] for line in lines)
    assert without_source(lines[:frames]) == without_source(expected)


def test_it_gives_detects_boxes_on_a_real_video(shell, saccade, data):
    model, video = data / "models/darknet/yolo-fastest-1.1.cfg", data / "video/car-detection.mp4"
    pipeline = f"filesrc location={video} ! decodebin ! saccadedetect model={model} threads=1 ! fakesink"
    lines = posted(shell(f"gst-launch-1.0 -m {pipeline}").stdout)
    assert len(lines) == 377 and any(line["detections"] for line in lines)
    expected = detected(saccade, "-m", model, "--batch", 1, "--threads", 1, video)
    assert without_source(lines) == without_source(expected)


@pytest.mark.parametrize("decoder", ["qtdemux ! h265parse ! nvh265dec", "decodebin"])
def test_nothing_is_copied_after_nvdec(shell, saccade, sample, data, decoder):
    if json.loads(saccade("inspect", "--model", sample, "--json").stdout)["backend"] in ("cpu", "opencl"):
        pytest.skip("there is no GPU")
    if shell("gst-inspect-1.0 --exists nvh265dec || echo absent").stdout:
        pytest.skip("GStreamer has no nvh265dec")
    model, video = data / "models/onnx/yolov8n.onnx", data / "video/Retail02_short.mp4"
    pipeline = f"filesrc location={video} ! {decoder} ! saccadedetect model={model} ! fakesink"
    result = shell(f"gst-launch-1.0 -vm {pipeline}", GST_PLUGIN_FEATURE_RANK="nvh265dec:MAX")
    assert re.search(r"saccadedetect0.GstPad:sink: caps = video/x-raw\(memory:CUDAMemory\)", result.stdout)
    assert "copied" not in result.stderr
    lines, expected = posted(result.stdout), detected(saccade, "-m", model, "--batch", 1, video)
    assert len(lines) == 603
    assert [line["detections"] for line in lines] == [line["detections"] for line in expected]


def test_max_detections_is_a_property(shell, sample):
    source = f"filesrc location={sample.with_name('picture.jpg')} ! jpegdec"
    command = f"gst-launch-1.0 -m {source} ! saccadedetect model={sample} max-detections=2 ! fakesink"
    (line,) = posted(shell(command).stdout)
    assert len(line["detections"]) == 2


@pytest.mark.parametrize("setting", ["score=40", "iou=-0.5", "max-detections=100000", "threads=-2"])
def test_a_number_out_of_range_stops_the_pipeline(shell, sample, setting):
    source = f"filesrc location={sample.with_name('picture.jpg')} ! jpegdec"
    result = shell(f"gst-launch-1.0 {source} ! saccadedetect model={sample} {setting} ! fakesink", fails=True)
    assert f"{setting.split('=')[0]} should be" in result.stderr
