"""Each way in which a Jetson's drivers are strict, on stand-ins for them. None of this is a board."""

# ruff: noqa: F401, F811 (the fixtures of jetsons.py)
import json
import subprocess

import cameras
import cv2
import numpy as np
import pytest
from jetsons import BARS, JETPACKS, few_plugins, jetson, json_lines
from running import SAMPLE, eventually

CLIP, CLIP_FRAMES = SAMPLE / "clip.mp4", 50
SMALL_SENSOR = {"uri": "csi://0", "size": "320x240"}


def bars(width, height):
    return np.repeat(np.uint8(BARS), width // 4, axis=0)[None].repeat(height, axis=0)


def encode_bars(path, width, height, colorimetry, frames=3):
    picture = path.with_suffix(".png")
    cv2.imwrite(str(picture), bars(width, height)[..., ::-1])
    framing = "mp4mux" if path.suffix == ".mp4" else "video/x-h264,stream-format=byte-stream"
    pipeline = (
        f"multifilesrc location={picture} num-buffers={frames} caps=image/png,framerate=10/1 ! pngdec ! "
        f"videoconvert ! video/x-raw,format=I420,colorimetry={colorimetry} ! x264enc threads=1 "
        f"speed-preset=ultrafast ! {framing} ! filesink location={path}"
    )
    subprocess.run(["gst-launch-1.0", "-q", *pipeline.split()], check=True)
    return path


@pytest.mark.parametrize("jetpack", JETPACKS)
def test_a_video_is_read_in_place_and_each_buffer_is_registered_once(jetson, jetpack):
    board = jetson(jetpack)
    assert "decoder nvv4l2decoder, frames in NVMM, read in place" in board.detect(CLIP)
    assert len(board.pictures()) == CLIP_FRAMES
    assert board.count("take registration") == (0 if jetpack == "7" else 14)
    board.check_clean_exit()


@pytest.mark.parametrize("jetpack", JETPACKS)
def test_the_element_reads_nvmm_in_place_across_a_change_of_size(jetson, jetpack, tmp_path):
    board = jetson(jetpack)
    board.program = board.program.with_name("launch_on_jetson")
    parts = [encode_bars(tmp_path / f"{side}.h264", side, 96, "bt709") for side in (128, 192)]
    (tmp_path / "both.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    decode = f"filesrc location={tmp_path}/both.h264 ! h264parse ! nvv4l2decoder"
    detect = f"saccadedetect model={SAMPLE / 'sample.yaml'} size=32 precision=fp32"
    result = board.run(f"{decode} ! {detect} ! fakesink enable-last-sample=false")
    assert [json.loads(line)["width"] for line in result.stdout.splitlines() if line[:1] == "{"] == [
        128
    ] * 3 + [192] * 3
    assert (board.count("take registration") > 0) == (jetpack != "7")
    assert board.worst_colour_error() <= 4
    board.check_clean_exit()


@pytest.mark.parametrize("faults", [[], ["openmax"]])
def test_only_openmax_descriptors_are_released(jetson, faults):
    board = jetson("4", *faults)
    board.detect(CLIP)
    assert board.count("release descriptor") == (CLIP_FRAMES if faults else 0)
    board.check_clean_exit()


def test_what_the_libraries_print_stays_out_of_the_results(jetson, tmp_path):
    board = jetson("5")
    quantize = ["quantize", "--calibration", CLIP, "--max-loss", 100, "-o", tmp_path / "sample.sac", "--json"]
    for result, lines in [
        (board.with_model("detect", "csi://0", "--frames", 2), 2),
        (board.with_model("bench", "--input", CLIP, "--seconds", 0), 1),
        (board.run(*quantize, "-m", SAMPLE / "sample.yaml", "--size", "32x32", "--backend", "cpu"), 1),
    ]:
        assert len(json_lines(result.stdout)) == lines
        assert "GST_ARGUS" in result.stderr or "NvMMLiteOpen" in result.stderr


@pytest.mark.parametrize("jetpack", ["4-early", "4.4", "4", "5"])
def test_the_buffer_tells_its_colour(jetson, jetpack, tmp_path):
    """Each is unlike what its size suggests: the sensor is 1080p in BT.601, and the videos are small."""
    board = jetson(jetpack)
    board.detect("csi://0", "--frames", 1)
    colours = {"709": "bt709", "709-full": "1:3:5:1", "601-full": "1:4:16:4"}
    log = board.detect(*(encode_bars(tmp_path / f"{name}.h264", 64, 48, c) for name, c in colours.items()))
    assert "no frames copied" in log and len(board.pictures()) >= 10
    assert board.worst_colour_error() <= 5


@pytest.mark.parametrize(("width", "height", "colorimetry"), [(540, 304, "bt601"), (1280, 720, "bt709")])
def test_a_copy_keeps_its_shape_and_its_colour(jetson, tmp_path, width, height, colorimetry):
    board = jetson("4", "cuGraphicsEGLRegisterImage")
    log = board.detect(encode_bars(tmp_path / "bars.h264", width, height, colorimetry))
    assert "cuGraphicsEGLRegisterImage failed" in log and "copying frames through host memory instead" in log
    assert [size for size, _ in board.pictures()] == 3 * [(width, height)]
    assert board.worst_colour_error() <= 5
    assert board.complaints() == []


def test_a_sensor_falls_back_to_a_copy_and_a_decoder_to_software(jetson):
    board = jetson("5", "cuGraphicsEGLRegisterImage", "nvv4l2decoder")
    assert "copied there from the GPU and back" in board.detect("csi://0", "--frames", 1)
    assert board.worst_colour_error() <= 5
    assert "decoder avdec_h264" in board.detect(CLIP)
    board.check_clean_exit()


def test_a_sensor_runs_at_the_rate_asked_for_or_else_at_its_modes_own(jetson):
    board = jetson("4")
    with board.service({"gate": {"uri": "csi://0", "size": "3264x2464"}}) as running:
        running.more_frames(2)
        assert "it runs at its mode's own rate" in running.log() and board.count("sensor 21") == 1
        for fps, rate in [(10, 30), (60, 60)]:
            before = board.count(f"sensor {rate}")
            running.config["cameras"]["gate"] = {**SMALL_SENSOR, "fps": fps}
            assert running.reload() == ""
            eventually(lambda rate=rate, before=before: board.count(f"sensor {rate}") > before)
        running.stop()
    assert "Argus gives no picture" in board.detect("csi://1", status=1)


def test_a_slow_detector_leaves_argus_a_buffer(jetson):
    board = jetson("5")
    with board.service({"gate": {**SMALL_SENSOR, "fps": 60, "priority": "high"}}) as running:
        running.more_frames(1)
        board.start_fault("GPU is slow")
        running.more_frames(4)
        assert running.camera()["drops"] > 0
        assert board.count("Argus has no buffer") == 0


def test_a_frame_keeps_its_pool_for_as_long_as_it_is_held(jetson, program):
    board = jetson("5")
    with (
        cameras.RtspCamera(program).start() as camera,
        board.service({"gate": {"uri": camera.uri}}) as running,
    ):
        running.more_frames(1)
        board.start_fault("GPU waits")
        eventually(lambda: board.count("waiting"))
        camera.stop()
        running.until(lambda _: running.camera()["reconnects"] > 0)
        board.end_fault("GPU waits")
        camera.start()
        running.more_frames(12)
        running.stop()
    board.check_clean_exit()


@pytest.mark.parametrize("jetpack", ["4", "5"])
def test_a_video_that_changes_its_format_gives_every_frame(jetson, jetpack, tmp_path):
    formats = [(64, 48, "bt601"), (64, 48, "bt709"), (128, 96, "bt601")]
    parts = [encode_bars(tmp_path / f"{i}.h264", *format, frames=20) for i, format in enumerate(formats)]
    (tmp_path / "joined.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    board = jetson(jetpack)
    board.detect(tmp_path / "joined.h264")
    assert [size for size, _ in board.pictures()] == 40 * [(64, 48)] + 20 * [(128, 96)]
    assert board.count("format change") >= 2 and board.worst_colour_error() <= 5
    board.check_clean_exit()


def test_a_video_is_opened_again_to_be_repeated(jetson, tmp_path):
    video = encode_bars(tmp_path / "bars.mp4", 64, 48, "bt601", frames=4)
    report = json.loads(jetson("5").with_model("bench", "--input", video, "--seconds", 0.5).stdout)
    assert report["repeats"] > 1 and report["frames"] == 4 * report["repeats"]


def test_libgomp_is_loaded_first_in_the_program_and_in_the_plugin_scanner(jetson, tmp_path):
    board = jetson("4")
    board.detect(CLIP, "--frames", 1, GST_REGISTRY_1_0=str(tmp_path / "new-registry"))
    assert board.count("libgomp is too late") == 0


def test_a_remote_display_does_not_cost_the_zero_copy_route(jetson):
    assert "NVMM, read in place" in jetson("5").detect(CLIP, "--frames", 1, DISPLAY="localhost:10.0")


def test_hardware_mjpeg_is_used_only_once_it_has_passed_in_a_child_process(jetson, tmp_path):
    jpeg = cameras.jpeg(bars(128, 48))
    part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
    video = tmp_path / "camera.mjpg"
    video.write_bytes(3 * part)
    for jetpack, faults, decoder in [("4", ["JPEG crashes"], "jpegdec"), ("5", [], "nvv4l2decoder")]:
        board = jetson(jetpack, *faults)
        assert "decoder jpegdec" in board.detect(video)
        with board.service({"gate": {"uri": str(video)}, "sensor": SMALL_SENSOR}) as running:
            running.until(lambda _, running=running: running.camera()["state"] == "ended")
            assert running.camera()["decoder"] == decoder
            assert ("route mjpeg-in-place failed: it died of signal 9" in running.log()) == bool(faults)
            running.stop()
        assert f"decoder {decoder}" in board.detect(video)
        assert board.worst_colour_error((128, 48)) <= 5


def test_the_service_does_not_take_a_route_that_gives_wrong_pictures(jetson):
    board = jetson("5", "textures swap U and V")
    with board.service({"gate": SMALL_SENSOR}) as running:
        running.more_frames(2)
        assert "route h264-in-place failed: 0 of 64 frames" in running.log()
        assert running.camera()["copies"] > 0 and board.worst_colour_error((320, 240)) <= 5
        running.stop()
        board.end_fault("textures swap U and V")
        running.start()
        running.more_frames(2)
        assert running.camera()["route"] == "NVMM, read in place"
