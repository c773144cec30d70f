"""Caffe files against OpenCV's dnn, and against NumPy for what OpenCV does not read."""

import json
import re

import caffe_files as caffe
import cv2
import darknet_files
import numpy as np
import pytest
from tensors import assert_close, assert_same_detections, detect, image, infer, stem

cv2.setNumThreads(1)


def write(folder, text, shape, **options):
    blobs = caffe.random_blobs(text, shape)
    (folder / "net.prototxt").write_text(text)
    (folder / "net.caffemodel").write_bytes(caffe.caffemodel(blobs, **options))
    return folder / "net.prototxt", blobs


def opencv(model, x, names):
    net = cv2.dnn.readNetFromCaffe(str(model), str(model.with_suffix(".caffemodel")))
    net.enableFusion(False)
    net.setInput(x)
    return [net.forward(name).copy() for name in names] if len(names) < 2 else net.forward(names)


SSD = ["mbox_loc", "mbox_conf_flatten", "mbox_priorbox"]


@pytest.mark.parametrize(
    ("name", "height", "width", "tensors"),
    [
        ("mobilenet-ssd", 96, 128, SSD),
        ("jacinto-ssd-quantize", 192, 256, SSD),
        ("caffenet", 67, 99, ["fc8", "prob"]),
        pytest.param("vgg19", 48, 64, ["pool5"], marks=pytest.mark.slow),
        pytest.param("ssd300-vgg", 300, 300, SSD, marks=pytest.mark.slow),
    ],
)
def test_architecture_matches_opencv(saccade, data, tmp_path, name, height, width, tensors):
    text = (data / f"architectures/{name}.prototxt").read_text().replace("quantize: true", "")
    if name == "caffenet":  # 24 million weights in its last layers would only make the test slow.
        text = text.replace("4096", "256")
    model, blobs = write(tmp_path, text, (3, height, width))
    x = image(1, 3, height, width)
    if blobs.pop("data/bias", None):  # OpenCV has no Bias layer, so it gets a Power for the filler's -128.
        model.with_suffix(".caffemodel").write_bytes(caffe.caffemodel(blobs))
        text, x = text.replace('type: "Bias"', 'type: "Power" power_param { shift: -128 }'), x + 127.5
    ours = infer(saccade, model, x, tmp_path, tensors=tensors)
    text = re.sub(r"(m.._size: \d+)\.\d+", r"\1", text)  # SSD truncates these, and OpenCV does not.
    model.write_text(
        re.sub(r"(dim: 3\s+\w*dim:) \d+(\s+\w*dim:) \d+", rf"\1 {height}\2 {width}", text, count=1)
    )
    for tensor, expected in zip(tensors, opencv(model, x, tensors), strict=True):
        assert_close(ours[tensor], expected, tensor)


@pytest.mark.parametrize(
    ("name", "shape", "last"), [("lenet", (3, 1, 28, 28), "ip2"), ("cifar10_quick", (2, 3, 32, 32), "ip2")]
)
def test_old_format_matches_opencv(saccade, data, tmp_path, name, shape, last):
    model, x = data / f"models/caffe/{name}.prototxt", image(*shape)
    ours = infer(saccade, model, x, tmp_path, tensors=[last])
    for tensor, expected in zip([last, "prob"], opencv(model, x, [last, "prob"]), strict=True):
        assert ours[tensor].shape == (shape[0], 10)
        assert_close(ours[tensor], expected, tensor)


def test_one_network_in_two_formats(saccade, data, tmp_path):
    """The published files are checkpoints a little apart. Given the same weights, the two agree exactly."""
    prototxt, cfg = data / "models/caffe/yoloface-50k.prototxt", data / "models/darknet/yoloface-50k.cfg"
    x = image(1, 3, 56, 56)
    (as_caffe,) = infer(saccade, prototxt, x, tmp_path).values()
    (as_darknet,) = infer(saccade, cfg, x, tmp_path).values()
    assert_close(as_caffe, opencv(prototxt, x, ["layer33-conv"])[0], tolerance=1e-5)
    assert np.corrcoef(as_caffe.ravel(), as_darknet.ravel())[0, 1] > 0.998

    net, layers = cv2.dnn.readNetFromCaffe(str(prototxt), str(prototxt.with_suffix(".caffemodel"))), []
    for name in (name for name in net.getLayerNames() if name.endswith("-conv")):
        weights, *bias = net.getLayer(name).blobs
        if not bias:
            mean, variance, _ = net.getLayer(name.replace("conv", "bn")).blobs
            gamma, beta = net.getLayer(name.replace("conv", "scale")).blobs
        layers.append(dict(enumerate([*(bias or [beta, gamma, mean, variance]), weights])))
    (tmp_path / "same.weights").write_bytes(darknet_files.weights_file(layers))
    (same,) = infer(saccade, cfg, x, tmp_path, "--weights", tmp_path / "same.weights").values()
    assert_close(same, as_caffe, tolerance=1e-5)


def test_faces_match_the_expected_ones(saccade, data, tmp_path):
    """OpenCV rounds a resized picture to 8 bits and saccade does not, which moves these scores a little."""
    model = "models/caffe/yufacedetectnet-open-v2.prototxt"
    lines = [json.loads(line) for line in (data / "expected.jsonl").read_text().splitlines()]
    lines = [line for line in lines if line["model"] == model]
    assert sum(len(line["detections"]) for line in lines) > 50
    for index, line in enumerate(lines):
        cv2.imwrite(tmp_path / f"{index}.png", cv2.resize(cv2.imread(data / line["image"]), (320, 240)))
    found = detect(saccade, data / model, *(data / line["image"] for line in lines))
    for ours, resized, theirs in zip(found, detect(saccade, data / model, tmp_path), lines, strict=True):
        assert_same_detections(ours["detections"], theirs["detections"], 0.25, score_error=0.04, pixels=3)
        for face in resized["detections"]:
            face["box"] = np.multiply(face["box"], [ours["width"] / 320, ours["height"] / 240] * 2)
        assert_same_detections(
            resized["detections"], theirs["detections"], 0.25, score_error=5e-4, pixels=0.1
        )


def layer(name, kind, bottoms="data", fields="", tops=None):
    blobs = [f'bottom: "{b}"' for b in bottoms.split()] + [f'top: "{t}"' for t in (tops or name).split()]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(blobs)} {fields} }}\n'


def source(channels, height, width):
    dims = f"dim: 1 dim: {channels} dim: {height} dim: {width}"
    return layer("data", "Input", "", f"input_param {{ shape {{ {dims} }} }}")


def conv(name, bottom, count, more="kernel_size: 3 pad: 1", kind="Convolution"):
    return layer(name, kind, bottom, f"convolution_param {{ num_output: {count} {more} }}")


def pool(name, fields):
    return layer(name, "Pooling", "data", f"pooling_param {{ {fields} }}")


LAYERS = [
    conv("dilated", "data", 4, "kernel_h: 3 kernel_w: 1 pad_h: 2 pad_w: 0 dilation: 2 group: 2"),
    conv("deconv", "data", 6, "kernel_size: 4 stride: 2 pad: 1 group: 2", "Deconvolution"),
    pool("max_ceil", "pool: MAX kernel_size: 3 stride: 2"),
    pool("max_clipped", "pool: MAX kernel_size: 2 stride: 2 pad: 1"),
    pool("mean_ceil", "pool: AVE kernel_size: 3 stride: 2"),
    pool("mean_padded", "pool: AVE kernel_size: 3 stride: 2 pad: 1"),
    pool("floor", "pool: MAX kernel_size: 3 stride: 2 ceil_mode: false"),
    pool("global", "pool: AVE global_pooling: true"),
    layer("across", "LRN", fields="lrn_param { local_size: 3 alpha: 2 beta: 0.6 }"),
    layer("within", "LRN", fields="lrn_param { local_size: 3 alpha: 2 norm_region: WITHIN_CHANNEL }"),
    layer("norm", "BatchNorm", fields="batch_norm_param { eps: 0.1 }"),
    layer("scale", "Scale", fields="scale_param { bias_term: true }"),
    layer("prelu", "PReLU"),
    layer("unit", "Normalize", fields="norm_param { across_spatial: false channel_shared: false }"),
    layer("leaky", "ReLU", fields="relu_param { negative_slope: 0.2 }"),
    *(
        layer(kind.lower(), kind)
        for kind in ["ELU", "Sigmoid", "TanH", "AbsVal", "BNLL", "ReLU6", "Softmax", "Flatten"]
    ),
    layer("power", "Power", fields="power_param { power: 2 scale: 0.5 shift: 1 }"),
    layer("exp", "Exp", fields="exp_param { base: 2 scale: 0.5 shift: 1 }"),
    layer("sum", "Eltwise", "data tanh leaky", "eltwise_param { coeff: 1 coeff: -2 coeff: 0.5 }"),
    layer("product", "Eltwise", "data tanh", "eltwise_param { operation: PROD }"),
    layer("largest", "Eltwise", "data sigmoid", "eltwise_param { operation: MAX }"),
    layer("permuted", "Permute", fields="permute_param { order: 0 order: 3 order: 1 order: 2 }"),
    layer("reshaped", "Reshape", fields="reshape_param { shape { dim: 2 dim: -1 } axis: 1 num_axes: 1 }"),
    layer("cropped", "Crop", "data floor", "crop_param { axis: 2 offset: 1 offset: 2 }"),
    layer("dense", "InnerProduct", fields="inner_product_param { num_output: 5 }"),
]


@pytest.mark.parametrize("backend", ["reference", "auto"])
def test_layers_match_opencv(saccade, tmp_path, backend):
    model, _ = write(tmp_path, source(4, 10, 7) + "".join(LAYERS), (4, 10, 7))
    names = [re.search('name: "(.*?)"', text)[1] for text in LAYERS]
    x = image(1, 4, 10, 7) * 16 - 8
    ours = infer(saccade, model, x, tmp_path, "--backend", backend, tensors=names)
    for name, expected in zip(names, opencv(model, x, names), strict=True):
        assert_close(ours[name], expected, name, 1e-4)


def test_other_layers_match_numpy(saccade, tmp_path):
    bilinear = 'kernel_size: 4 stride: 2 pad: 1 group: 4 bias_term: false weight_filler { type: "bilinear" }'
    text = source(4, 6, 5) + "".join(
        [
            layer("cut", "Slice", fields="slice_param { slice_point: 1 }", tops="first rest"),
            layer("both", "Split", tops="a b"),
            pool("mean", "pool: AVE global_pooling: true"),
            layer("flat", "Flatten", "mean"),
            layer("gated", "Scale", "a flat", "scale_param { axis: 0 }"),
            layer("axpy", "Axpy", "mean a b"),
            layer("shift", "Bias", fields="bias_param { filler { value: -128 } }"),
            layer("shuffled", "ShuffleChannel", fields="shuffle_channel_param { group: 2 }"),
            layer("best", "ArgMax", fields="argmax_param { axis: 1 }"),
            layer("tiled", "Tile", fields="tile_param { axis: 3 tiles: 2 }"),
            layer("log", "Log", fields="log_param { base: 10 shift: 1 }"),
            layer("swish", "Swish", fields="swish_param { beta: 2 }"),
            layer("step", "Threshold", fields="threshold_param { threshold: 0.5 }"),
            layer("nearest", "Upsample", fields="upsample_param { scale: 2 }"),
            layer(
                "rows",
                "InnerProduct",
                fields="inner_product_param { num_output: 3 axis: 2 transpose: true bias_term: false }",
            ),
            conv("smooth", "data", 4, bilinear, "Deconvolution"),
        ]
    )
    x, matrix = image(1, 4, 6, 5), image(30, 3)
    (tmp_path / "net.prototxt").write_text(text)
    (tmp_path / "net.caffemodel").write_bytes(caffe.caffemodel({"rows": [matrix]}))
    ours = infer(saccade, tmp_path / "net.prototxt", x, tmp_path)
    mean = x.mean((2, 3), keepdims=True)
    smooth = np.stack([cv2.resize(plane, None, fx=2, fy=2) for plane in x[0]])
    assert_close(ours.pop("smooth")[0, :, 1:-1, 1:-1], smooth[:, 1:-1, 1:-1])
    expected = {
        "first": x[:, :1],
        "rest": x[:, 1:],
        "gated": x * mean,
        "axpy": x * mean + x,
        "shift": x - 128,
        "shuffled": x[:, [0, 2, 1, 3]],
        "best": x.argmax(1),
        "tiled": np.tile(x, 2),
        "log": np.log10(x + 1),
        "swish": x / (1 + np.exp(-2 * x)),
        "step": (x > 0.5) * 1.0,
        "nearest": x.repeat(2, 2).repeat(2, 3),
        "rows": x.reshape(4, 30) @ matrix,
    }
    assert set(ours) == set(expected)
    for name, tensor in expected.items():
        assert_close(ours[name], tensor, name, 1e-5)


@pytest.mark.parametrize(
    ("raw", "order"), [(np.float32, "mvfgb"), (np.float16, "gbmvf"), (np.float64, "mvf"), (None, "mvfgb")]
)
def test_jacinto_batch_norm_ignores_its_factor(saccade, tmp_path, raw, order):
    arrays = {key: (image(3, seed=seed) + 0.5).astype(np.float16) for seed, key in enumerate("mvgb")} | {
        "f": np.array([7.0])
    }
    (tmp_path / "net.prototxt").write_text(source(3, 2, 2) + layer("a/bn", "BatchNorm"))
    (tmp_path / "net.caffemodel").write_bytes(caffe.caffemodel({"a/bn": [arrays[key] for key in order]}, raw))
    x = image(1, 3, 2, 2)
    m, v, g, b = (arrays[key].astype(float)[:, None, None] for key in "mvgb")
    expected = (x - m) / np.sqrt(v + 1e-5)
    ours = infer(saccade, tmp_path / "net.prototxt", x, tmp_path)[stem("a/bn")]
    assert_close(ours, expected * g + b if "g" in order else expected, tolerance=1e-5)


def ssd(output="code_type: CENTER_SIZE", scores="Softmax", between=""):
    """Two levels and three classes. `between` is a layer that hides the locations' maps from the importer."""
    text = conv("f1", "data", 8, "kernel_size: 8 stride: 8") + conv("f2", "f1", 8, "kernel_size: 2 stride: 2")
    shapes = {
        "f1": "min_size: 8 max_size: 15 aspect_ratio: 2 clip: true",
        "f2": "min_size: 20 max_size: 26 aspect_ratio: 3 step: 15 offset: 0.4 clip: false",
    }
    for level, fields in shapes.items():
        for part, count in (("loc", 16), ("conf", 12)):
            text += conv(f"{level}_{part}", level, count)
            text += layer(
                f"{level}_{part}_p",
                "Permute",
                f"{level}_{part}",
                "permute_param { order: 0 order: 2 order: 3 order: 1 }",
            )
            text += layer(f"{level}_{part}_f", "Flatten", f"{level}_{part}_p")
        variances = "variance: 0.1 variance: 0.1 variance: 0.05 variance: 0.05"
        text += layer(
            f"{level}_priors",
            "PriorBox",
            f"{level} data",
            f"prior_box_param {{ {fields} flip: true {variances} }}",
        )
    text += (
        layer("loc", "Concat", "f1_loc_f f2_loc_f") + layer("conf", "Concat", "f1_conf_f f2_conf_f") + between
    )
    text += layer("priors", "Concat", "f1_priors f2_priors", "concat_param { axis: 2 }")
    text += layer("rows", "Reshape", "conf", "reshape_param { shape { dim: 0 dim: -1 dim: 3 } }")
    text += layer("scores", scores, "rows", "softmax_param { axis: 2 }") + layer("flat", "Flatten", "scores")
    fields = f"num_classes: 3 share_location: true background_label_id: 0 confidence_threshold: 0.25 {output}"
    defaults = "" if "nms_param" in output else "nms_param { nms_threshold: 0.4 top_k: 400 } keep_top_k: 200"
    return text + layer(
        "out", "DetectionOutput", "loc flat priors", f"detection_output_param {{ {fields} {defaults} }}"
    )


def picture(folder):
    pixels = (image(32, 48, 3) * 255).astype(np.uint8)
    cv2.imwrite(folder / "x.png", pixels)
    return pixels


@pytest.mark.parametrize(
    "text",
    [
        ssd(),
        ssd("code_type: CORNER", between=layer("less", "Power", "loc", "power_param { scale: 0.2 }", "loc")),
        ssd(
            "code_type: CENTER_SIZE variance_encoded_in_target: true",
            between=layer("less", "Power", "loc", "power_param { scale: 0.2 }", "loc"),
        ),
        ssd(scores="Sigmoid"),
        ssd("code_type: CENTER_SIZE nms_param { nms_threshold: 0.2 top_k: 20 } keep_top_k: 12"),
    ],
    ids=["plain", "corner", "encoded", "sigmoid", "top_k"],
)
def test_detection_output_matches_opencv(saccade, tmp_path, text):
    model, _ = write(tmp_path, source(3, 32, 48) + text, (3, 32, 48))
    x = cv2.dnn.blobFromImage(picture(tmp_path), 1 / 128, mean=(128,) * 3)
    ours = detect(saccade, model, tmp_path / "x.png", "--mean", 128, "--scale", 1 / 128)[0]["detections"]
    both = infer(saccade, model, np.concatenate([x, x]), tmp_path)
    if "encoded" in text:  # OpenCV cannot read that with Caffe's priors, but variances of 1 mean the same.
        model.write_text(
            re.sub(
                r"variance: \S+", "variance: 1", model.read_text().replace("target: true", "target: false")
            )
        )
    (rows,) = opencv(model, x, ["out"])
    expected = [
        {"class_id": row[1], "score": row[2], "box": np.clip(row[3:], 0, 1) * [48, 32, 48, 32]}
        for row in rows[0, 0]
        if row[2] > 0
    ]
    assert len(expected) >= 10
    assert set(both) == {"out"}
    first, second = np.split(both["out"][0, 0], 2)
    rows = rows[0, 0][rows[0, 0, :, 2] > 0]
    assert_close(first, rows[np.lexsort((-rows[:, 2], rows[:, 1]))], tolerance=1e-5)
    assert np.array_equal(second - first, np.broadcast_to(np.eye(7)[0], first.shape))
    assert_same_detections(ours, expected, 0.25)


def test_training_prototxt_loads_as_its_deploy_form(saccade, tmp_path):
    model, _ = write(tmp_path, source(3, 32, 48) + ssd(), (3, 32, 48))
    picture(tmp_path)
    expected = detect(saccade, model, tmp_path / "x.png", "--mean", "100,110,120", "--scale", 0.01)
    transform = (
        "mean_value: [100, 110, 120] scale: 1e-2f resize_param < resize_mode: WARP height: 32, width: 48 >"
    )
    text = "".join(
        [
            layer(
                "data",
                "AnnotatedData",
                "",
                "include { phase: TRAIN } transform_param { mirror: true }",
                "data label",
            ),
            layer(
                "data",
                "AnnotatedData",
                "",
                f"include: {{ phase: TEST }} transform_param {{ {transform} }}",
                "data label",
            ),
            ssd("code_type: 2 save_output_param { output_directory: 'never' \"written\" } visualize: true"),
            layer("noise", "Gaussian", "f1", "exclude { phase: TEST }", "f1"),
            layer("staged", "Python", "f1", 'include { stage: "debug" }'),
            layer("loss", "MultiBoxLoss", "loc conf priors label"),
            layer("ap", "DetectionEvaluate", "out label"),
        ]
    )
    model.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", " # a note }\r\n").rstrip().encode())
    assert detect(saccade, model, tmp_path / "x.png") == expected
    assert expected[0]["detections"]
    model.write_text(text.replace("WARP", "FIT_SMALL_SIZE"))
    assert "FIT_SMALL_SIZE shapes the input" in saccade("inspect", "--model", model).stderr


SMALL = source(3, 8, 8) + conv("a", "data", 4) + conv("b", "a", 2)


@pytest.mark.parametrize(
    ("text", "damage", "words"),
    [
        (
            SMALL,
            lambda blobs: caffe.caffemodel(blobs)[:-10],
            ["net.caffemodel", "has 794 bytes", "at least 804"],
        ),
        (SMALL, lambda blobs: caffe.caffemodel({"a": blobs["a"]}), ["layer 'b' at line 3", "no weights"]),
        (
            SMALL,
            lambda blobs: caffe.caffemodel(blobs | {"b": blobs["a"]}),
            ["layer 'b'", "needs 72 weights", "has 108"],
        ),
        (
            SMALL,
            lambda blobs: caffe.caffemodel(blobs | {"b": [blobs["b"][0] * np.nan, blobs["b"][1]]}),
            ["layer 'b'", "NaN"],
        ),
        (SMALL, lambda blobs: b"\x07 not protobuf", ["net.caffemodel", "not a Caffe file"]),
        (
            SMALL + layer("p", "Python") + layer("q", "ROIPooling") + layer("r", "Python"),
            None,
            ["Python: p, r", "ROIPooling: q"],
        ),
        (
            SMALL + layer("c", "ReLU", "d") + layer("d", "ReLU", "c"),
            None,
            ["layer 'c' at line 4", "bottom 'd'"],
        ),
        (SMALL + conv("c", "b", "four"), None, ["line 4", "'four' should be a number"]),
        (SMALL + conv("c", "b", 4, "kernel_size: 9"), None, ["layer 'c'"]),
        (SMALL[:-4], None, ["ends inside the convolution_param of line 3"]),
        ("a {" * 1000, None, ["nested more than 32"]),
        ('net: "train.prototxt"\nbase_lr: 0.01\n', None, ["solver"]),
    ],
    ids=range(12),
)
def test_broken_files_are_refused(saccade, tmp_path, text, damage, words):
    model, blobs = write(tmp_path, SMALL, (3, 8, 8))
    model.write_text(text)
    if damage:
        (tmp_path / "net.caffemodel").write_bytes(damage(blobs))
    message = saccade("inspect", "--model", model, status=2).stderr
    assert all(word in message for word in words), message


def test_every_description_opens_without_weights(saccade, data):
    paths = sorted((data / "architectures").iterdir())
    assert len(paths) >= 19
    for path in paths:
        assert json.loads(saccade("inspect", "--model", path, "--json").stdout)


def test_a_size_that_may_misplace_the_priors_gets_a_warning(saccade, tmp_path):
    def warnings(text, size):
        (tmp_path / "net.prototxt").write_text(source(3, 36, 52) + text)
        log = saccade("inspect", "--model", tmp_path / "net.prototxt", "--size", size).stderr
        return [line for line in log.splitlines() if "misplaced" in line]

    assert warnings(ssd(), "52x36") == warnings(ssd(), "72x40") == []
    [warning] = warnings(ssd(), "60x40")
    assert "stride of 8, do not tile a width of 60" in warning
    assert warnings(ssd().replace("min_size: 8", "step: 8 min_size: 8"), "60x40") == []
    [warning] = warnings(ssd().replace("step: 15", "step: 15 img_w: 52 img_h: 36"), "72x40")
    assert "for a picture of 52x36" in warning
