"""An attribute, a value or an opset is either honoured or refused, and never passed over."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnx_oracle import Sketch, assert_close, infer, run_reference

X = np.random.default_rng(1).normal(size=(1, 4, 4, 6)).astype(np.float32)
WEIGHTS = np.ones((2, 4, 3, 3))


def model(folder, build, opset=21):
    sketch = Sketch(opset)
    outputs = build(sketch, sketch.input("x", X.shape))
    return sketch.save(folder / "model.onnx", *([outputs] if isinstance(outputs, str) else outputs))


def both_orders(s, x):
    return [s.SpaceToDepth(x, blocksize=2, mode=mode) for mode in ("DCR", "CRD")]


def long_crops(s, x):
    return [s.Pad(x, pads, 0.5, [3]) for pads in ([-7, 4], [3, -8], [-6, 2])]


def empty_reductions(s, x):
    nothing = s.Slice(x, [0], [0], [3])
    truths = (getattr(s, name)(s.Greater(nothing, 0.0), [3]) for name in ("ReduceMax", "ReduceMin"))
    return [s.Add(x, y) for y in (s.ReduceSum(nothing, [3]), *(s.Cast(y, to=1) for y in truths))]


def whole_numbers(s, x):
    whole = s.Cast(s.Mul(x, 40000.0), to=TensorProto.INT32)
    types = TensorProto.UINT8, TensorProto.INT8, TensorProto.UINT16, TensorProto.INT16
    return [s.ReduceMean(whole, [2]), *(s.Cast(whole, to=to) for to in types)]


def dynamic_products(s, x):
    codes, scale, zero = s.DynamicQuantizeLinear(x, outputs=3)
    weights = s.random.integers(0, 255, (6, 3), dtype=np.uint8)
    return [codes, scale, zero, s.MatMulInteger(codes, weights, zero, np.uint8([3, 120, 200]))]


@pytest.mark.parametrize("build", [long_crops, whole_numbers, dynamic_products])
def test_corners_of_the_specification_match_onnx_runtime(saccade, tmp_path, build):
    path = model(tmp_path, build)
    assert_close(infer(saccade, tmp_path, path, [X]), run_reference(path, X), 1e-7)


@pytest.mark.parametrize("build", [both_orders, empty_reductions])
def test_those_that_it_lacks_match_onnxs_reference(saccade, tmp_path, build):
    path = model(tmp_path, build, opset=28)
    reference = ReferenceEvaluator(onnx.load(path))
    expected = dict(zip(reference.output_names, reference.run(None, {"x": X}), strict=True))
    assert_close(infer(saccade, tmp_path, path, [X]), expected, 0)


REFUSALS = {
    "Relu with the attribute 'alpha'": lambda s, x: s.Relu(x, alpha=0.1),
    "Conv with the attribute 'ceil_mode'": lambda s, x: s.Conv(x, WEIGHTS, strides=[2, 2], ceil_mode=1),
    "Conv with auto_pad SAME": lambda s, x: s.Conv(x, WEIGHTS, auto_pad="SAME"),
    "kernel_shape is not that of its weights": lambda s, x: s.Conv(x, WEIGHTS, kernel_shape=[1, 1]),
    "DepthToSpace with mode RCD": lambda s, x: s.DepthToSpace(x, blocksize=2, mode="RCD"),
    "Gelu with approximate sigmoid": lambda s, x: s.Gelu(x, approximate="sigmoid"),
    "keep_aspect_ratio_policy fill": lambda s, x: s.Resize(
        x, "", "", [8, 12], axes=[2, 3], keep_aspect_ratio_policy="fill"
    ),
    "with statistics for each cell": lambda s, x: s.BatchNormalization(x, *[np.ones(4)] * 4, spatial=0),
    "axis should be one number": lambda s, x: s.Softmax(x, axis="last"),
    "num_outputs is not": lambda s, x: s.Split(x, axis=3, num_outputs=3, outputs=2),
    "crops more than an axis of 6": lambda s, x: s.Pad(x, [-4, -3], 0.0, [3]),
    "Cast to text": lambda s, x: s.Cast(x, to=TensorProto.STRING),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_what_is_not_understood_is_refused(saccade, tmp_path, words):
    assert words in infer(saccade, tmp_path, model(tmp_path, REFUSALS[words]), [X], status=2)


def test_a_future_opset_is_refused(saccade, tmp_path):
    path = model(tmp_path, lambda s, x: s.Relu(x), opset=99)
    assert "opset 99 is newer than saccade knows" in infer(saccade, tmp_path, path, [X], status=2)
