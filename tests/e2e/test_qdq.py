"""ONNX files that ONNX Runtime has quantised run on the INT8 kernels, with their own scales."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantType

SHAPE = [1, 3, 24, 24]


def network(rng):
    nodes, constants = [], []

    def add(op, *inputs, **attributes):
        nodes.append(helper.make_node(op, inputs, [f"t{len(nodes)}"], f"n{len(nodes)}", **attributes))
        return nodes[-1].output[0]

    def constant(numbers):
        constants.append(numpy_helper.from_array(numbers.astype(np.float32), f"c{len(constants)}"))
        return constants[-1].name

    def conv(x, channels, filters, size, group=1):
        weights = rng.normal(0, (group / channels) ** 0.5 / size, (filters, channels // group, size, size))
        return add(
            "Conv",
            x,
            constant(weights),
            constant(rng.normal(0, 0.2, filters)),
            pads=[size // 2] * 4,
            group=group,
        )

    first = add("Relu", conv("x", 3, 16, 3))
    depthwise = add("Relu", conv(first, 16, 16, 3, group=16))
    pooled = add("MaxPool", add("Concat", first, depthwise, axis=1), kernel_shape=[2, 2], strides=[2, 2])
    last = conv(pooled, 32, 8, 1)
    x, y = (
        helper.make_tensor_value_info("x", 1, SHAPE),
        helper.make_tensor_value_info(last, 1, [1, 8, 12, 12]),
    )
    graph = helper.make_graph(nodes, "network", [x], [y], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


class Inputs(quantization.CalibrationDataReader):
    def __init__(self, rng):
        self.inputs = iter([{"x": rng.normal(0, 1, SHAPE).astype(np.float32)} for _ in range(4)])

    def get_next(self):
        return next(self.inputs, None)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"per_channel": True, "activation_type": QuantType.QUInt8},
        {"per_channel": True, "extra_options": {"ActivationSymmetric": True}},
    ],
)
def test_qdq_gives_onnx_runtimes_codes(saccade, tmp_path, settings):
    rng = np.random.default_rng(0)
    model = tmp_path / "qdq.onnx"
    onnx.save(network(rng), tmp_path / "float.onnx")
    quantization.quantize_static(tmp_path / "float.onnx", model, Inputs(rng), **settings)
    x = rng.normal(0, 1, SHAPE).astype(np.float32)
    np.save(tmp_path / "x.npy", x)

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = onnxruntime.InferenceSession(model, options).run(None, {"x": x})[0]
    for precision in ("auto", "int8"):  # Only the second runs the INT8 kernels.
        out = tmp_path / precision
        words = ["--input", tmp_path / "x.npy", "-o", out, "--precision", precision, "--backend", "cpu"]
        saccade("infer", "--model", model, *words)
        steps = np.abs(np.load(next(out.iterdir())) - expected) / np.diff(np.unique(expected)).min()
        assert steps.max() < 1.01 and np.mean(steps < 0.01) > 0.98, precision

    layers = json.loads(saccade("inspect", "--model", model, "--json", "--backend", "cpu").stdout)["layers"]
    assert [layer["precision"] for layer in layers if layer["type"] == "conv"] == ["int8"] * 3
