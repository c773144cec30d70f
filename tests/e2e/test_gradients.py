"""saccade::Loss against finite differences, and the example that uses it."""

import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper
from random_networks import Network

SEEDS = range(100)


@pytest.fixture(scope="session")
def loss_tool(program):
    def run(model, terms, stems, *options, status=0):
        words = [word for name, weight, gram in terms for word in ("--term", name, weight, int(gram))]
        command = [program.parent / "tests/loss_tool", "--model", model, *words, "--stems", *stems, *options]
        result = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
        if "backend cannot run" in result.stderr:
            pytest.skip(result.stderr.strip())
        assert result.returncode == status, result.stderr
        return result

    return run


def save_case(folder, name, x, target):
    np.save(folder / f"{name}.npy", x)
    np.save(folder / f"{name}.target.npy", target)
    return folder / name


def largest_error(loss_tool, folder, network, backend, random):
    """Of the gradient, as a share of its norm. One Loss goes to another size and back."""
    first, second = (tuple(random.integers(Network.LEAST, 22, 2)) for _ in range(2))
    sizes = (first, second, first)
    cases = [random.normal(size=(2, 1, network.channels["x"], *size)).astype("f4") for size in sizes]
    stems = [save_case(folder, f"case{i}", *case) for i, case in enumerate(cases)]
    lines = loss_tool(folder / "random.onnx", network.terms, stems, "--backend", backend).stdout.splitlines()

    errors = []
    for stem, (x, aim), line in zip(stems, cases, lines, strict=True):
        targets, gradient = network.features(aim), np.load(f"{stem}.gradient.npy").astype("f8")
        assert float(line.split()[0]) == pytest.approx(network.loss(x, targets), rel=1e-3)
        norm = np.linalg.norm(gradient)
        assert gradient.shape == x.shape and norm > 0
        # Along the gradient, a wrong length shows. Along noise, any error shows in proportion to its norm.
        for direction in (gradient / norm, random.normal(size=x.shape)):
            step = 1e-8
            rise = network.loss(x + step * direction, targets) - network.loss(x - step * direction, targets)
            errors.append(abs(rise / (2 * step) - np.sum(gradient * direction)) / norm)
    return np.max(errors)


def check_network(loss_tool, folder, seed, backend):
    """Now and then a value lies within FP32's rounding of a kink, so a network may try a second input."""
    network, random = Network(seed), np.random.default_rng(seed)
    network.save(folder / "random.onnx")
    errors = [largest_error(loss_tool, folder, network, backend, random)]
    if errors[0] > 1e-3:
        errors.append(largest_error(loss_tool, folder, network, backend, random))
    print(f"seed {seed}: {errors}")
    assert errors[-1] <= 1e-3


def test_gradients_match_finite_differences_on_the_cpu(loss_tool, tmp_path):
    for seed in SEEDS:
        check_network(loss_tool, tmp_path, seed, "cpu")


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("backend", ["reference", "cuda", "opencl"])
def test_gradients_match_finite_differences(loss_tool, tmp_path, backend, seed):
    check_network(loss_tool, tmp_path, seed, backend)


def save_chain(path, *nodes):
    names = ["x", *(name for name, _, _ in nodes)]
    chain = [
        helper.make_node(kind, [names[i]], [name], name, **more) for i, (name, kind, more) in enumerate(nodes)
    ]
    image = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 4, 4, 4])
    output = helper.make_tensor_value_info(names[-1], onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(chain, "chain", [image], [output])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), path)
    return path


@pytest.mark.parametrize("backend", ["cpu", "reference", "opencl"])
def test_the_first_of_equal_maxima_takes_the_gradient(loss_tool, tmp_path, backend):
    """As in Caffe and PyTorch. The flat parts of a picture are full of ties."""
    model = save_chain(tmp_path / "pool.onnx", ("y", "MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2]}))
    ones = np.ones((1, 4, 4, 4), "f4")
    stem = save_case(tmp_path, "flat", ones, 0 * ones)
    loss_tool(model, [("y", 8, False)], [stem], "--backend", backend)
    assert (np.load(f"{stem}.gradient.npy") == np.tile([[1, 0], [0, 0]], (1, 4, 2, 2))).all()


def test_what_cannot_be_done_is_refused_by_name(loss_tool, tmp_path):
    layers = [
        ("early", "Relu", {}),
        ("norm", "LRN", {"size": 3}),
        ("late", "Tanh", {}),
        ("odds", "Softmax", {}),
    ]
    model, x = save_chain(tmp_path / "chain.onnx", *layers), np.ones((1, 4, 4, 4), "f4")
    stem = save_case(tmp_path, "x", x, 2 * x)

    def refusal(tensor, *options, stems=(stem,), weight=1):
        return loss_tool(
            model, [(tensor, weight, False)], stems, "--backend", "cpu", *options, status=2
        ).stderr

    loss_tool(model, [("early", 1, False)], [stem], "--backend", "cpu")
    assert re.search(
        r"chain.onnx: there is no gradient through 'norm' \(lrn\), 'odds' \(softmax\)", refusal("odds")
    )
    assert "has no tensor 'absent'" in refusal("absent")
    assert "only in fp32" in refusal("early", "--precision", "fp16")
    assert "is inf" in refusal("early", weight="inf")
    assert "one sample" in refusal("early", stems=[save_case(tmp_path, "two", np.vstack([x, x]), x)])
    larger = save_case(tmp_path, "larger", np.ones((1, 4, 6, 5), "f4"), x)
    assert "the target of 'early' must be 1x4x6x5, but is 1x4x4x4" in refusal("early", stems=[larger])


def test_style_transfer_lowers_the_loss_and_writes_a_picture(program, data, sample, tmp_path):
    def run(iterations, output="out.png", status=0):
        files = [data / "models/onnx/vgg19-features.onnx", data / "dog.jpg", sample.parent / "picture.jpg"]
        command = [program.parent / "tests/style_transfer", *files, tmp_path / output, "--size", "48"]
        result = subprocess.run(
            [*command, "--iterations", str(iterations)], capture_output=True, text=True, check=False
        )
        assert result.returncode == status, result.stderr
        return result

    first, last = (float(re.search(r"loss (\S+) after", run(count).stdout)[1]) for count in (1, 20))
    assert last < first / 5
    header = (tmp_path / "out.png").read_bytes()[:24]
    assert header[1:4] == b"PNG" and list(np.frombuffer(header[16:], ">u4")) == [48, 36]
    assert "out.gif" in run(1, "out.gif", status=2).stderr
