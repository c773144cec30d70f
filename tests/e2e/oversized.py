"""Files that are past a limit, or small and asking for much. benchmarks/limits.py times their refusal."""

import random
import struct
import subprocess
import sys
import zlib
from pathlib import Path

from caffe_files import field, varint

SAMPLE = Path(__file__).resolve().parents[2] / "models" / "sample"
GIB = 1 << 30
NET = "[net]\nwidth=1\nheight=1\nchannels=1\n"
INPUT = "input: 'x' input_shape { dim: [1, 4, 1, 1] }\n"
CONV = (
    "layer { name: 'c' type: 'Convolution' bottom: 'x' top: 'y' convolution_param { kernel_size: %d %s } }\n"
)
# A process's peak memory starts from its parent's, so a small one stands between.
LAUNCHER = """import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
seconds = usage.ru_utime + usage.ru_stime
print(os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss * 1024, file=sys.stderr)
"""


def measure(*command):
    """The exit status, the log, the processor time and the peak memory in bytes."""
    words = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    *log, last = subprocess.run(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    ).stderr.splitlines()
    status, seconds, memory = last.split()
    return int(status), b"\n".join(log).decode(errors="replace"), float(seconds), int(memory)


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png(width, height, rest):
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)) + rest


def jpeg(width, height):
    """The sample's picture, with another size in its header."""
    whole = (SAMPLE / "picture.jpg").read_bytes()
    at = whole.index(b"\xff\xc0\x00\x11") + 5
    return whole[:at] + struct.pack(">HH", height, width) + whole[at + 4 :]


def node(kind, inputs, output):
    return field(1, b"".join(field(1, name) for name in inputs) + field(2, output) + field(4, kind))


def onnx(graph):
    return field(7, graph + field(12, field(1, b"y"))) + field(8, field(2, 13))


def zeros(*shape):
    """ONNX for a constant called z."""
    dims = (
        field(1, len(shape))
        + field(2, 7)
        + field(8, b"dims")
        + field(9, struct.pack(f"<{len(shape)}q", *shape))
    )
    return field(5, dims) + node(b"ConstantOfShape", [b"dims"], b"z")


def nested_subgraphs(depth):
    return field(1, field(5, field(6, nested_subgraphs(depth - 1)))) if depth else b""


def repeated(kind, count):
    names = [b"%d" % i for i in range(count)]
    return b"".join(node(kind, [b"z"], name) for name in names) + node(b"Sum", names, b"y")


def npy(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def opened(number, length):
    """The start of a protobuf field, without its content."""
    return varint(number << 3 | 2) + varint(length)


LARGE = 2_000_000_000  # Within the limit on size.
NOISE = random.Random(1).randbytes(1 << 16)
VIDEO = (SAMPLE / "clip.mp4").read_bytes()[: 1 << 16]

# Large files whose start and size show them to be wrong. A name; that start, after which come zeros; the
# size; and words of the refusal.
JUNK = {
    "zeros.onnx": (b"", LARGE, "not an ONNX file"),
    "noise.onnx": (NOISE, LARGE, "not an ONNX file"),
    "cut.onnx": (field(1, 8) + opened(7, LARGE + 1000), LARGE, "should have at least 2000001008"),
    "unfinished.onnx": (field(1, 8) + opened(7, LARGE - 1000), LARGE, "at byte 1999999008"),
    "fields.onnx": (field(1, 8) * 1000001, LARGE, "limit of 1000000 fields"),
    "video.caffemodel": (VIDEO, LARGE, "not a Caffe file"),
    "cut.caffemodel": (opened(100, LARGE + 1000), LARGE, "should have at least 2000001007"),
    "video.sac": (VIDEO, LARGE, "not a .sac file"),
    "cut.sac": (b"\x89SAC\r\n\x1a\n" + struct.pack("<IIQ", 1, 0, LARGE + 1), LARGE, "cut short"),
    "noise.npy": (NOISE, LARGE, "not an .npy file"),
    "header.npy": (b"\x93NUMPY\2\0" + struct.pack("<I", LARGE - 12), LARGE, "limit of 65535 bytes"),
    "cut.npy": (npy((1, 3, 13000, 13000)), LARGE, "needs 2028000000 bytes"),
    "long.weights": (b"", 2 * GIB - 8, "calls for"),
    "cut.weights": (b"", LARGE, "truncated"),
    "video.jpg": (VIDEO, LARGE // 4, "not a JPEG, PNG"),
    "video.json": (VIDEO, LARGE // 4, "binary file"),
}

# A file's name; its content, or the length of one that holds only zeros; and words of the refusal.
CASES = {
    "long.cfg": (17 << 20, "larger than the limit"),
    "layers.cfg": (lambda: NET + "[dropout]\n" * 1000000, "more than 20000 layers"),
    "lines.cfg": (lambda: NET + "".join(f"{i}=1\n" for i in range(1100000)), "limit of 1000000 lines"),
    "filters.cfg": (lambda: NET + "[conv]\nfilters=16000000\n", "limit of 262144"),
    "biases.cfg": (lambda: NET + "[conv]\nfilters=262144\n[conv]\n" * 1000, "limit of 256 MiB"),
    "channels.cfg": (
        lambda: NET + "[dropout]\n" + "[route]\nlayers=-1,-1\n" * 29 + "[batchnorm]\n",
        "limit of 262144",
    ),
    "sources.cfg": (lambda: NET + "[dropout]\n[route]\nlayers=" + "0," * 30000, "limit of 64 layers"),
    "fields.prototxt": (lambda: "a:1 " * 4000000, "more than 1000000 fields"),
    "names.prototxt": (lambda: "a" * 1000000 + ": [" + "1," * 100000 + "]", "limit of 128 bytes"),
    "block.prototxt": (lambda: "state {" + "stage: 'a' " * 100000 + "}", "limit of 4096 fields"),
    "inputs.prototxt": (lambda: "input: 'a' " * 100000, "limit of 256 inputs"),
    "fillers.prototxt": (
        lambda: INPUT + CONV % (1, "num_output: 262144 weight_filler { value: 1 }") * 2000,
        "limit of 16777216",
    ),
    "long.onnx": (3 * GIB, "larger than the limit"),
    "nodes.onnx": (lambda: onnx(field(1, b"") * 8000000), "limit of 1000000 fields"),
    "subgraphs.onnx": (lambda: onnx(nested_subgraphs(200)), "nest past the limit"),
    "constant.onnx": (lambda: onnx(zeros(1 << 14, 1 << 14) + node(b"Relu", [b"z"], b"y")), "more arithmetic"),
    "products.onnx": (lambda: onnx(zeros(1 << 22) + repeated(b"NonZero", 10000)), "more arithmetic"),
    "sums.onnx": (lambda: onnx(zeros(1 << 20) + repeated(b"ReduceSum", 10000)), "more arithmetic"),
    "folds.onnx": (lambda: onnx(zeros(1 << 20) + repeated(b"Sigmoid", 10000)), "more arithmetic"),
    "long.sac": (3 * GIB, "larger than the limit"),
    "aliases.yaml": (
        lambda: f"description: &a {'a' * 4000}\nlabels: [{'*a,' * 70000}]",
        "limit of 200000 values",
    ),
    "value.yaml": (lambda: f"labels: [&a {'a' * 500000}, {'*a,' * 10000}]", "64 MiB"),
    "label.yaml": (lambda: f"labels: [{'a' * 5000}]", "limit of 4096 bytes"),
    "list.yaml": (lambda: f"labels: [{'a,' * 70000}]", "limit of 65536 values"),
    "lines.names": (lambda: "a\n" * 8000000, "more than 65536 lines"),
    "long.npy": (3 * GIB, "larger than the limit"),
    "long.json": (GIB, "larger than the limit"),
    "long.jpg": (GIB, "larger than the limit"),
    "wide.jpg": (lambda: jpeg(65000, 65000), "past the limit"),
    "hollow.jpg": (lambda: jpeg(11000, 11000), "JPEG"),
    "segments.jpg": (lambda: b"\xff\xd8" + b"\xff\xe1\0\2" * 1000000, "truncated"),
    "text.png": (
        lambda: png(1, 1, chunk(b"zTXt", b"a\0\0" + zlib.compress(b"a" * 7000000)) * 900),
        "truncated",
    ),
}


def write(folder, name):
    """Returns the arguments that give the file to saccade."""
    path = folder / name
    if name in JUNK:
        start, size, _ = JUNK[name]
    elif isinstance(content := CASES[name][0], int):
        start, size = b"", content
    else:
        start, size = content(), None
    with path.open("wb") as file:
        file.write(start if isinstance(start, bytes) else start.encode())
        file.truncate(size)
    if name == "cut.weights":
        (folder / "cut.cfg").write_text(NET + "[conv]\nfilters=262144\n[conv]\nfilters=2000\n")
        return ["inspect", "--model", folder / "cut.cfg"]
    if path.suffix == ".caffemodel":
        path.with_suffix(".prototxt").write_text(INPUT + CONV % (1, "num_output: 1"))
        return ["inspect", "--model", path.with_suffix(".prototxt")]
    sample = ["--model", SAMPLE / "sample.yaml"]
    return {
        ".weights": ["inspect", *sample, "--weights", path],
        ".names": ["inspect", *sample, "--labels", path],
        ".npy": ["infer", *sample, "--input", path, "-o", folder / "out"],
        ".json": ["eval", *sample, "--annotations", path, "--images", folder],
        ".jpg": ["detect", *sample, path],
        ".png": ["detect", *sample, path],
    }.get(path.suffix, ["inspect", "--model", path])
