"""Whole models on the GPU, against their published figures and the cpu backend.

It needs only pytest and NumPy, so that it runs on a board. The cases are independent, and -s shows their
figures. One that this GPU cannot run is skipped.
"""

import fcntl
import json
import os
import re
import struct
import subprocess
import time
import zlib

import node_cases
import numpy as np
import pytest
import scenes
from darknet_files import check_each_layer
from tensors import (
    COCO_MODELS,
    assert_same_detections,
    average_precision,
    detect,
    expected_lines,
    image,
    infer,
    stem,
)

pytestmark = pytest.mark.slow

CPU, CUDA = ("--backend", "cpu"), ("--backend", "cuda")
BACKENDS = ["backend=tensor-core", "backend=dp4a", "backend=cuda", "backend=cudnn"]
BOARDS = [f"as-sm={sm}" for sm in (53, 61, 62, 72, 75, 87)]
WITH_INT8 = ["backend=tensor-core", "backend=dp4a", "as-sm=61", "as-sm=72", "as-sm=75", "as-sm=87"]
WITH_FP16 = ["backend=tensor-core", "backend=cuda", "backend=cudnn", "as-sm=53", "as-sm=72", "as-sm=75"]
LEAST_AP = 40.5  # of yolov8n, whose float AP is 41.5

# Those that are wholly INT8, and so have the same bits everywhere with piecewise-linear activations.
EXACT = [
    *(
        f"yolo{name}.cfg"
        for name in ("v2-tiny", "v3", "v3-spp", "v3-tiny", "v4", "v4-csp", "v4-tiny", "v7-tiny")
    ),
    "yolo2_light-yolov3-tiny.cfg",
]
ARCHITECTURES = [
    *EXACT,
    *(f"{name}.cfg" for name in ("enet-coco", "yolov2")),
    *(f"{name}.prototxt" for name in ("caffenet", "vgg19", "jacinto-ssd-quantize")),
    *(f"{name}.prototxt" for name in ("mobilenet-ssd", "ssd300-vgg")),
]
XNOR = ["yolov3-tiny_xnor.cfg", "yolo2_light-tiny-yolo_xnor.cfg", "darknet53_448_xnor.cfg"]


@pytest.fixture(scope="session")
def on(program, sample):
    """The options for "backend=NAME" or "as-sm=NN", or a skip where this machine lacks that."""

    def options(target):
        words = f"--{target}".split("=")
        command = [program, "inspect", "--model", sample, *words]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if re.search("backend cannot run|cannot act as|needs a GPU", result.stderr):
            pytest.skip(result.stderr.strip())
        assert result.returncode == 0, result.stderr
        return words

    return options


@pytest.fixture(scope="session", autouse=True)
def gpu(on):
    on("backend=cuda")


@pytest.fixture(scope="session")
def made_on_cpu(saccade, program, data, pytestconfig):
    """A default .sac of a trained model. It is made once for each build, and shared by parallel runs."""

    def make(name):
        model, folder = data / "models" / name, pytestconfig.cache.mkdir("sac")
        path = folder / f"{model.stem}-{program.stat().st_mtime_ns}.sac"
        with (folder / f"{model.stem}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                saccade("quantize", "--model", model, "--calibration", data / "calibration", "-o", path, *CPU)
        return path

    return make


def plan(saccade, model, *options):
    return json.loads(saccade("inspect", "--model", model, "--json", *options).stdout)


def pixels_for(saccade, model, batch):
    """Random 8-bit pictures, as the network takes them, and faint enough for its INT8 ranges."""
    report = plan(saccade, model, *CPU)
    how = report["options"] or {"mean": [0], "scale": [1 / 255]}
    pixels = np.floor(96 + 64 * image(batch, *report["inputs"][0]["shape"][1:]))
    return ((pixels - np.reshape(how["mean"], (-1, 1, 1))) * np.reshape(how["scale"], (-1, 1, 1))).astype(
        "f4"
    )


def largest_error(actual, expected):
    """Over all tensors, as a share of each one's largest value."""
    assert expected and {k: v.shape for k, v in actual.items()} == {k: v.shape for k, v in expected.items()}
    assert all(np.ptp(tensor) > 0 for tensor in expected.values())
    return np.max(
        [np.abs(actual[name] - tensor).max() / np.abs(tensor).max() for name, tensor in expected.items()]
    )


@pytest.mark.parametrize("precision", ["fp32", "auto"])
@pytest.mark.parametrize("name", COCO_MODELS)
def test_float_ap(saccade, data, name, precision):
    options = CUDA if precision == "fp32" else ()
    ap = average_precision(saccade, data, data / "models" / name, "--precision", precision, *options)
    print(f"{name} {precision}: {ap:.2f} AP, reference {COCO_MODELS[name]}")
    assert ap >= COCO_MODELS[name] - 0.7


@pytest.mark.parametrize("target", WITH_FP16)
def test_yolov8n_in_fp16(saccade, data, on, target):
    model, options = data / "models/onnx/yolov8n.onnx", [*on(target), "--precision", "fp16"]
    ap = average_precision(saccade, data, model, *options)
    print(f"yolov8n fp16 {target}: {ap:.2f} AP")
    assert plan(saccade, model, *options)["precision"] == "fp16"
    assert ap >= COCO_MODELS["onnx/yolov8n.onnx"] - 0.7


@pytest.mark.parametrize("target", [*BACKENDS, *BOARDS])
def test_yolov8n_in_int8(saccade, data, on, made_on_cpu, target):
    """A target without INT8 instructions runs the same file in floating point."""
    options = on(target)
    model = made_on_cpu("onnx/yolov8n.onnx")
    ap, report = average_precision(saccade, data, model, *options), plan(saccade, model, *options)
    print(f"yolov8n.sac {target}: {ap:.2f} AP, in {report['precision']} on {report['backend']}")
    assert (report["precision"] == "int8") == (target in WITH_INT8)
    assert ap >= LEAST_AP


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize(
    ("name", "truth", "field", "reference"),
    [("yolov8n-seg", "masks", "mask_ap", 24.4), ("yolo11n-pose", "keypoints", "keypoint_ap", 46.4)],
)
def test_masks_and_keypoints(saccade, data, made_on_cpu, name, truth, field, reference, precision):
    model = made_on_cpu(f"onnx/{name}.onnx") if precision == "int8" else data / f"models/onnx/{name}.onnx"
    inputs = ["--annotations", data / f"coco500/{truth}.json", "--images", data / "coco500/images"]
    ap = json.loads(saccade("eval", "--model", model, *inputs, "--precision", precision, "--json").stdout)[
        field
    ]
    print(f"{name} {precision}: {ap:.2f} AP, reference {reference}")
    assert ap >= reference - (0.7 if precision == "int8" else 0.5)


@pytest.mark.parametrize(
    "target", ["backend=cuda", "backend=tensor-core", "as-sm=53", "as-sm=72", "as-sm=75"]
)
def test_a_transformer_finds_what_the_cpu_does(saccade, data, on, target):
    inputs = [data / "models/onnx/deimv2_hgnetv2_atto_coco.onnx", data / "dog.jpg", "--batch", 2]
    precision = "fp32" if target == "backend=cuda" else "fp16"
    (found,), (wanted,) = (
        detect(saccade, *inputs, *on(target), precision=precision),
        detect(saccade, *inputs, *CPU),
    )
    assert len(wanted["detections"]) >= 3
    assert_same_detections(found["detections"], wanted["detections"], 0.4, score_error=0.02, pixels=2)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_a_transformers_ap(saccade, data, made_on_cpu, precision):
    """ONNX Runtime gives 27.7."""
    name = "onnx/deimv2_hgnetv2_atto_coco.onnx"
    model = made_on_cpu(name) if precision == "int8" else data / "models" / name
    ap = average_precision(saccade, data, model, "--precision", precision)
    print(f"DEIMv2 atto {precision}: {ap:.2f} AP")
    assert ap >= 27.7 - (1 if precision == "int8" else 0.5)


def test_yolov8n_quantised_on_the_gpu(saccade, data, tmp_path):
    model, start = tmp_path / "yolov8n.sac", time.monotonic()
    inputs = ["--model", data / "models/onnx/yolov8n.onnx", "--calibration", data / "calibration"]
    report = json.loads(saccade("quantize", *inputs, "-o", model, "--json").stdout)
    seconds, ap = time.monotonic() - start, average_precision(saccade, data, model)
    print(
        f"yolov8n quantised on the GPU in {seconds:.1f} s: {ap:.2f} AP, estimate {report['estimated_loss']}"
    )
    assert report["verified"] and report["int8_share"] >= 0.9 and ap >= LEAST_AP


@pytest.mark.parametrize(
    "name", ["onnx/yolov8n.onnx", "onnx/yolox_nano.onnx", "darknet/yolo-fastest-1.1.cfg"]
)
def test_one_file_has_one_ap(saccade, data, on, made_on_cpu, name):
    targets = (CPU, on("backend=tensor-core"))
    on_cpu, on_gpu = (average_precision(saccade, data, made_on_cpu(name), *target) for target in targets)
    print(f"{name} as .sac: {on_cpu:.2f} AP on cpu, {on_gpu:.2f} on tensor-core")
    assert abs(on_cpu - on_gpu) <= 0.5


@pytest.mark.parametrize("target", WITH_INT8)
def test_int8_tensors_are_bit_identical(saccade, on, made_on_cpu, tmp_path, target):
    options = on(target)
    model = made_on_cpu("darknet/yolo-fastest-1.1.cfg")
    x = pixels_for(saccade, model, 3)
    actual, expected = (
        infer(saccade, model, x, tmp_path, *where, precision="int8") for where in (options, CPU)
    )
    assert largest_error(actual, expected) == 0
    print(f"yolo-fastest int8 {target}: {sum(tensor.size for tensor in actual.values())} numbers equal cpu's")


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_faces(saccade, data, precision):
    model = data / "models/caffe/yufacedetectnet-open-v2.prototxt"
    lines = expected_lines(data, model)
    found = detect(saccade, model, *(data / line["image"] for line in lines), precision=precision)
    print(
        f"{precision}: faces found and expected:",
        *(sum(len(x["detections"]) for x in s) for s in (found, lines)),
    )
    for ours, theirs in zip(found, lines, strict=True):
        if precision == "fp32":
            assert_same_detections(ours["detections"], theirs["detections"], 0.25, score_error=0.04, pixels=3)
        else:  # FP16 may tip a near tie in NMS towards the neighbouring box.
            assert_same_detections(ours["detections"], theirs["detections"], 0.5, score_error=0.05, pixels=12)


@pytest.mark.parametrize(
    "name",
    [
        "caffe/lenet.prototxt",
        "caffe/cifar10_quick.prototxt",
        "caffe/yoloface-50k.prototxt",
        "darknet/yoloface-50k.cfg",
    ],
)
def test_small_networks(saccade, data, tmp_path, name):
    model = data / "models" / name
    x = image(3, *plan(saccade, model, *CPU)["inputs"][0]["shape"][1:])
    expected = infer(saccade, model, x, tmp_path, *CPU)
    fp32 = largest_error(infer(saccade, model, x, tmp_path, *CUDA), expected)
    fp16 = largest_error(infer(saccade, model, x, tmp_path, precision="fp16"), expected)
    print(f"{name}: error {fp32:.1e} in fp32, {fp16:.1e} in fp16")
    assert fp32 <= 1e-4 and fp16 <= 2e-2


def test_no_architecture_is_left_out(data):
    assert {*ARCHITECTURES, *XNOR} == {path.name for path in (data / "architectures").iterdir()}


def with_random_weights(saccade, architecture, folder):
    """A .sac file gives every backend the same."""
    size = ["--size", "224x160"] if architecture.suffix == ".cfg" else []
    saccade("quantize", "--model", architecture, *size, "--random-weights", "-o", folder / "random.sac", *CPU)
    return folder / "random.sac"


def assert_within_one_step(actual, expected, name):
    """The GPU's mish is off by up to 0.0016, its SiLU by 2^-12 of the argument, and an FP16 number by 2^-11
    of itself. Rounding to INT8 adds at most one step to that, and no two codes are nearer than a step."""
    slack = 2e-3 * (1 + np.abs(expected).max())
    for channel in range(expected.shape[1]):
        ours, theirs = actual[:, channel], expected[:, channel]
        step = np.diff(np.unique(theirs)).min(initial=np.ptp(expected) / 16)
        assert np.abs(ours - theirs).max() <= step + slack, f"{name}, channel {channel}"


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_architecture(saccade, data, on, tmp_path, name):
    tensor_core = on("backend=tensor-core")
    model = with_random_weights(saccade, data / "architectures" / name, tmp_path)
    x = pixels_for(saccade, model, 2)

    def run(precision, target):
        return infer(saccade, model, x, tmp_path, *target, precision=precision)

    exact = run("fp32", CPU)
    fp32, fp16 = largest_error(run("fp32", CUDA), exact), largest_error(run("fp16", tensor_core), exact)
    noise = largest_error(run("int8", CPU), exact)
    print(f"{name}: error {fp32:.1e} in fp32, {fp16:.1e} in fp16 (INT8's noise is {noise:.1e})")
    assert fp32 <= 1e-3
    # Random networks differ tenfold in how they amplify rounding, so INT8's noise is the yardstick. Rounding
    # only their weights to FP16, on the cpu, gives up to a third of it.
    assert fp16 <= 0.6 * noise


def inner_tensors(program, model, layers, x, folder):
    """In order. A convolution that has taken in a residual has no tensor of its name."""
    names = [one["name"] for one in layers if one["type"] in ("conv", "pool", "binary", "reduce", "lrn")]
    np.save(folder / "probe.npy", x[:1])
    command = [
        program,
        "infer",
        "--model",
        model,
        "--input",
        folder / "probe.npy",
        "-o",
        folder / "probe",
        *CPU,
    ]
    while True:
        result = subprocess.run([*command, "--tensor", *names], capture_output=True, text=True, check=False)
        missing = re.search("has no tensor '(.*?)'", result.stderr)
        if not missing:
            return names
        names.remove(missing[1])


@pytest.mark.parametrize("name", ["yolov4.cfg", *(name for name in ARCHITECTURES if name not in EXACT)])
def test_int8_first_differs_by_one_step_at_most(saccade, program, data, on, tmp_path, name):
    """From there on the layers have other inputs, and round on their own. The next test takes those."""
    tensor_core = on("backend=tensor-core")
    model = with_random_weights(saccade, data / "architectures" / name, tmp_path)
    x = pixels_for(saccade, model, 2)
    names = inner_tensors(program, model, plan(saccade, model, *CPU)["layers"], x, tmp_path)
    actual, expected = (
        infer(saccade, model, x, tmp_path, *target, precision="int8", tensors=names)
        for target in (tensor_core, CPU)
    )
    first = next((one for one in map(stem, names) if not np.array_equal(actual[one], expected[one])), None)
    print(f"{name}: the first of {len(names)} tensors to differ is {first}")
    assert names and all(np.isfinite(tensor).all() for tensor in actual.values())
    if first:
        assert_within_one_step(actual[first], expected[first], first)


@pytest.mark.parametrize("name", EXACT)
def test_int8_is_exact_without_smooth_activations(saccade, data, on, tmp_path, name):
    tensor_core, text = on("backend=tensor-core"), (data / "architectures" / name).read_text()
    text = re.sub(r"(?m)^activation *= *(mish|swish|logistic)", "activation=leaky", text)
    (tmp_path / name).write_text(text)
    model = with_random_weights(saccade, tmp_path / name, tmp_path)
    x = pixels_for(saccade, model, 2)
    actual, expected = (
        infer(saccade, model, x, tmp_path, *target, precision="int8") for target in (tensor_core, CPU)
    )
    assert largest_error(actual, expected) == 0


@pytest.mark.parametrize("name", ["yolov3-tiny.cfg", "yolov4-tiny.cfg"])
def test_a_full_batch_finds_the_cpus_candidates_with_tuned_tiles_too(saccade, data, tmp_path, name):
    """The tiles for a full chip are others than a single picture gets."""
    model = tmp_path / "model.sac"
    saccade("quantize", *CPU, "--model", data / "architectures" / name, "--random-weights", "-o", model)
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}

    def candidates(*options):
        command = ["bench", "--model", model, "--batch", 32, "--seconds", 0, "--json", *options]
        return json.loads(saccade(*command, env=environment).stdout)["candidates"]

    assert candidates() == candidates("--tune") == candidates(*CPU) > 100


@pytest.mark.parametrize("name", XNOR)
def test_xnor_architecture(saccade, data, tmp_path, name):
    check_each_layer(saccade, tmp_path, (data / "architectures" / name).read_text(), 96, 64, *CUDA)


@pytest.mark.parametrize("part", range(8))
def test_onnx_node_cases(saccade, data, tmp_path, part):
    node_cases.check(saccade, data, tmp_path, *CUDA, part=slice(part, None, 8))


def write_png(path, rgb):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", rgb.shape[1], rgb.shape[0], 8, 2, 0, 0, 0)
    rows = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rgb), 1)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, rows, b"IEND"))))


@pytest.mark.parametrize("resize", ["stretch", "letterbox", "top-left"])
def test_boxes_land_where_the_cpu_puts_them(saccade, sample, tmp_path, resize):
    """tests/plan shows that those are within a network pixel. The square is cut by the picture's edge."""
    for width, height in ((1280, 720), (360, 640), (333, 217)):
        side = min(width, height)
        shapes = [
            scenes.standing("circle", 0.7 * width, 0.9 * height, 0.4 * side),
            scenes.standing("square", 0.3 * width, 0.36 * side, 0.4 * side),
        ]
        write_png(tmp_path / f"{width}.png", scenes.draw(scenes.background(width, height), shapes))
    for size in ("160x160", "224x128"):
        options = [tmp_path, "--size", size, "--resize", resize, "--batch", 3]
        found, wanted = (detect(saccade, sample, *options, *target) for target in (CUDA, CPU))
        assert sum(len(line["detections"]) for line in wanted) >= 5
        for ours, theirs in zip(found, wanted, strict=True):
            assert_same_detections(ours["detections"], theirs["detections"], 0.25, 0.01, ours["width"] / 1000)


@pytest.mark.parametrize("target", WITH_FP16)
def test_an_fp16_overflow_is_reported(saccade, sample, on, target):
    """The input still fits FP16, and the layers' sums do not."""
    arguments = ["detect", "--model", sample, sample.with_name("picture.jpg"), "--scale", 200]
    assert "overflow FP16" in saccade(*arguments, *on(target), "--precision", "fp16", status=1).stderr
    saccade(*arguments, *CUDA, "--precision", "fp32")


def test_a_batch_that_does_not_fit_says_what_would(saccade, sample):
    options = ["--size", "4096x4096", "--batch", 1024, "--precision", "fp32", *CUDA]
    message = saccade("inspect", "--model", sample, *options, status=1).stderr
    print(message)
    numbers = re.search(r"needs (\d+) bytes .* (\d+) are free; the largest batch that fits is (\d+)", message)
    needed, free, batch = map(int, numbers.groups())
    assert batch == pytest.approx(1024 * free / needed, abs=1.5, rel=0.02)
