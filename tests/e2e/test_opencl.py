"""The opencl backend as a user meets it, and its kernels under Oclgrind. tests/opencl has the harness."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from tensors import (
    COCO_MODELS,
    assert_close,
    assert_same_detections,
    average_precision,
    detect,
    expected_lines,
    image,
)

OPENCL = ("--backend", "opencl")
OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
SMALL_GPU = {"OCLGRIND_MAX_WGSIZE": "128", "OCLGRIND_LOCAL_MEM_SIZE": "16384"}


@pytest.fixture(scope="session")
def opencl(program):
    report = subprocess.run([program, "doctor", "--json"], capture_output=True, text=True, check=False).stdout
    if not json.loads(report)["opencl"]:
        pytest.skip("there is no OpenCL device")


@pytest.fixture
def oclgrind(opencl, tmp_path):
    """The environment of a simulated GPU, which compiles quickly, and of an empty cache."""
    if not OCLGRIND.exists():
        pytest.skip("Oclgrind is not installed")
    return {
        **os.environ,
        **SMALL_GPU,
        "OCL_ICD_VENDORS": str(OCLGRIND),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }


@pytest.fixture
def small_model(tmp_path):
    """A convolution and an average pool, of any size."""
    sections = (
        "[net]\nwidth=8\nheight=8\nchannels=3\n[convolutional]\nfilters=8\nsize=3\npad=1\nactivation=leaky\n"
    )
    (tmp_path / "small.cfg").write_text(sections + "[local_avgpool]\nsize=2\nstride=2\n")
    header = np.array([0, 2, 0, 0, 0], "i4").tobytes()
    (tmp_path / "small.weights").write_bytes(header + (image(8 + 8 * 27) - 0.5).tobytes())
    return tmp_path / "small.cfg"


def run_small(saccade, model, size, *options, **how):
    folder = model.parent
    np.save(folder / "x.npy", image(1, 3, *size))
    result = saccade(
        "infer", "--model", model, "--input", folder / "x.npy", "-o", folder / "out", *options, **how
    )
    (output,) = (folder / "out").iterdir()
    return np.load(output), result.stderr


def cached_kernels(folder):
    return {path: path.read_bytes() for path in (folder / "cache/saccade/opencl").iterdir()}


def test_without_a_driver_it_says_so_and_the_rest_works(saccade, sample, tmp_path):
    no_driver = {**os.environ, "OCL_ICD_VENDORS": str(tmp_path)}
    arguments = ("detect", "--model", sample, sample.parent / "picture.jpg")
    message = saccade(*arguments, *OPENCL, env=no_driver, status=1).stderr
    assert "the opencl backend cannot run" in message and "Install" in message
    assert "circle" in saccade(*arguments, "--backend", "cpu", env=no_driver).stdout


def test_a_device_that_is_not_there_is_refused(saccade, sample, opencl):
    assert (
        "last OpenCL device" in saccade("inspect", "--model", sample, *OPENCL, "--gpu", 99, status=2).stderr
    )


def test_kernels_are_cached_for_each_shape_and_rebuilt_when_damaged(saccade, small_model, oclgrind, tmp_path):
    def check(size):
        actual, log = run_small(saccade, small_model, size, *OPENCL, "--precision", "fp32", env=oclgrind)
        assert_close(
            actual, run_small(saccade, small_model, size, "--backend", "reference")[0], tolerance=1e-5
        )
        return log

    check((8, 8))
    first = cached_kernels(tmp_path)
    written = [path.stat().st_mtime_ns for path in first]
    assert len(first) == 2
    check((6, 10))
    assert len(cached_kernels(tmp_path)) == 4
    assert "damaged" not in check((8, 8))
    assert [path.stat().st_mtime_ns for path in first] == written

    (one, one_bytes), (other, other_bytes) = first.items()
    flipped = one_bytes[:-9] + bytes([one_bytes[-9] ^ 1]) + one_bytes[-8:]
    for damage in ((flipped, other_bytes[:100]), (other_bytes, b"")):
        one.write_bytes(damage[0])
        other.write_bytes(damage[1])
        assert check((8, 8)).count("is damaged") == 2
    assert "damaged" not in check((8, 8))


def test_a_cache_that_cannot_be_written_is_only_a_warning(saccade, small_model, oclgrind, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert run_small(saccade, small_model, (8, 8), *OPENCL, env=oclgrind)[1].count("compiled again") == 1


def test_inspect_shows_the_tile_that_tuning_chose(saccade, small_model, oclgrind, tmp_path):
    options = ("--model", small_model, *OPENCL, "--json")
    report = json.loads(saccade("bench", *options, "--tune", "--seconds", 0.01, env=oclgrind).stdout)
    assert (report["backend"], report["device"]) == ("opencl", "Oclgrind Simulator")
    tuning = tmp_path / "cache/saccade/tuning.txt"
    ((key, winner),) = (line.split("\t") for line in tuning.read_text().splitlines())
    assert winner in saccade("inspect", *options, env=oclgrind).stdout
    tuning.write_text(f"{key}\tdirect_2x4_v4_g1\n")
    assert "conv_f32_direct_2x4_v4_g1" in saccade("inspect", *options, env=oclgrind).stdout


def test_the_service_compiles_nothing_once_its_cameras_run(saccade, oclgrind, tmp_path):
    """That could outlast its watchdog."""
    sections = "[net]\nwidth=32\nheight=32\nchannels=3\n[convolutional]\nfilters=6\nsize=4\nstride=4\n"
    (tmp_path / "m.cfg").write_text(sections + "activation=linear\n[yolo]\nclasses=1\nnum=1\nanchors=4,4\n")
    (tmp_path / "m.weights").write_bytes(np.array([0, 2, 0, 0, 0] + [0] * (6 + 6 * 48), "i4").tobytes())
    camera = {"gstreamer": "videotestsrc num-buffers=1 ! video/x-raw,width=64,height=32"}

    def log_with(backend):
        model = {"path": "m.cfg", "backend": backend, "resize": "letterbox"}
        (tmp_path / "c.yaml").write_text(json.dumps({"models": {"m": model}, "cameras": {"gate": camera}}))
        result = saccade("run", tmp_path / "c.yaml", env=oclgrind)
        assert json.loads(result.stdout.splitlines()[0])["width"] == 64
        return result.stderr

    assert "run at 32x16" in log_with("cpu")
    assert "run at" not in log_with("opencl")


# These cases are small enough to simulate.
@pytest.mark.parametrize(
    ("test", "families", "seed", "cases"),
    [
        ("small convolutions on a gpu", "", 1, 8),
        ("kernels: opencl", "detect", 4, 7),
        ("kernels: opencl", "preprocess", 1, 4),
        ("kernels: opencl", "unary", 1, 4),
    ],
)
def test_no_races_or_stray_accesses_on_a_small_gpu(program, oclgrind, test, families, seed, cases):
    harness = {"FAMILIES": families, "SEED": seed, "CASES": cases}
    settings = {f"SACCADE_HARNESS_{name}": str(value) for name, value in harness.items()}
    checks = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_CHECK_API": "1"}
    command = [program.parent / "tests/opencl_test", f"-tc={test}"]
    result = subprocess.run(
        command, env=oclgrind | settings | checks, capture_output=True, text=True, check=False
    )
    assert f"PASSED {test}" in result.stdout, result.stdout + result.stderr[:4000]
    assert [line for line in result.stderr.splitlines() if not line.startswith("info:")][:40] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", COCO_MODELS)
def test_float_ap(saccade, data, opencl, name):
    ap = average_precision(saccade, data, data / "models" / name, *OPENCL, "--precision", "fp32")
    print(f"{name}: {ap:.2f} AP, reference {COCO_MODELS[name]}")
    assert ap >= COCO_MODELS[name] - 0.7


@pytest.mark.slow
def test_the_caffe_ssd_finds_its_faces(saccade, data, opencl):
    model = data / "models/caffe/yufacedetectnet-open-v2.prototxt"
    lines = expected_lines(data, model)
    found = detect(saccade, model, *OPENCL, *(data / line["image"] for line in lines))
    for ours, theirs in zip(found, lines, strict=True):
        assert_same_detections(ours["detections"], theirs["detections"], 0.25, score_error=0.04, pixels=3)


@pytest.mark.slow
def test_int8_gives_the_same_boxes_as_the_cpu(saccade, sample, opencl):
    model, picture = Path(__file__).parent / "files/release-0.1/sample.sac", sample.parent / "picture.jpg"
    (ours,) = detect(saccade, model, picture, *OPENCL, precision="int8")
    (theirs,) = detect(saccade, model, picture, "--backend", "cpu", precision="int8")
    assert len(ours["detections"]) == 3 and ours["detections"] == theirs["detections"]
