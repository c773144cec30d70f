"""Checks that includes point down the layers, and that each folder keeps to its namespace.

A folder may include itself and the folders before it in FOLDERS, so no two can be in a cycle.
scripts/lint calls this.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ANY_BACKEND = "hal/backends/*"  # one that has no subfolders needs no row of its own

# Lowest first, each with its namespace inside `saccade`. The folders that define a layer's vocabulary use the
# layer's own namespace, and the parts of one backend or format share that one's.
FOLDERS = {
    "include/saccade": "",
    "base": "",
    "hal/portable": "hal",
    "hal/program/common": "hal",
    "hal/program/operations": "hal",
    "hal/program": "hal",
    "hal/device": "hal",
    "hal/frames": "hal::frames",
    "hal/lower": "hal::lower",
    "hal/backends/host": "hal::host",
    "hal/backends/cpu": "hal::cpu",
    "hal/backends/cpu/simd": "hal::cpu",
    "hal/backends/cpu/isa": "hal::cpu",
    "hal/backends/cuda/kernels": "hal::cuda",
    "hal/backends/cuda": "hal::cuda",
    ANY_BACKEND: "hal::*",
    "hal/backends": "hal",
    "hal/harness": "hal::harness",
    "runtime/image": "",
    "runtime/graph/operations": "",
    "runtime/graph": "",
    "runtime/plan": "plan",
    "runtime/engine": "engine",
    "runtime/tiling": "tiling",
    "runtime/passes": "passes",
    "runtime/gradient": "gradient",
    "runtime/synthetic": "synthetic",
    "runtime/quant": "quant",
    "runtime/formats/common": "formats",
    "runtime/formats/darknet": "darknet",
    "runtime/formats/caffe": "caffe",
    "runtime/formats/onnx/translate": "onnx",
    "runtime/formats/onnx/operators": "onnx",
    "runtime/formats/onnx/head": "onnx",
    "runtime/formats/onnx": "onnx",
    "runtime/formats/sac": "sac",
    "runtime/formats/npy": "npy",
    "runtime/load": "load",
    "runtime/eval": "eval",
    "runtime/tracking": "tracking",
    "runtime/api": "",
    "runtime/api/c": "c_api",
    "pipelines/core": "",
    "pipelines/health": "health",
    "pipelines/sqlite": "sqlite",
    "pipelines/sources/common": "sources",
    "pipelines/sources/gst": "gst",
    "pipelines/sources/v4l2": "v4l2",
    "pipelines/sources": "sources",
    "pipelines/batching": "batching",
    "pipelines/drawing": "drawing",
    "pipelines/config/reader": "config",
    "pipelines/stages/rules": "rules",
    "pipelines/stages/clips": "clips",
    "pipelines/stages/preview": "preview",
    "pipelines/stages/second": "second",
    "pipelines/stages": "stages",
    "pipelines/outputs": "outputs",
    "pipelines/history": "history",
    "pipelines/http": "http",
    "pipelines/serve": "serve",
    "pipelines/config": "config",
    "pipelines/analysis": "analysis",
    "pipelines/page": "page",
    "pipelines/service": "service",
    "pipelines/doctor": "doctor",
    "cli/support": "cli",
    "cli/commands": "cli",
    "cli": "cli",
    "bindings/python/native": "python",
    "bindings/gstreamer": "element",
}
SUFFIXES = {".h", ".cpp", ".cu", ".cuh"}
INCLUDE = re.compile(r'^#include "([^"]+/[^"]+)"', re.MULTILINE)
OPENING = re.compile(r"(?:^namespace [\w:]+ \{\n)+", re.MULTILINE)


def folder_of(include: str) -> str:
    folder = include.rpartition("/")[0]
    return "include/saccade" if folder == "saccade" else folder


def namespaces_of(text: str) -> list[str]:
    """Each run of opening lines as one name, since C++14 spells `saccade::hal` in two."""
    return ["::".join(re.findall(r"namespace ([\w:]+)", run)) for run in OPENING.findall(text)]


def folders_in(root: Path) -> dict[str, str]:
    """FOLDERS, with the backends that it does not name."""
    backends = sorted(path.name for path in root.glob(ANY_BACKEND) if path.is_dir())
    unlisted = [name for name in backends if ANY_BACKEND.replace("*", name) not in FOLDERS]
    return {
        folder.replace("*", name): namespace.replace("*", name)
        for folder, namespace in FOLDERS.items()
        for name in (unlisted if folder == ANY_BACKEND else [""])
    }


def faults_of(name: str, text: str, folders: dict[str, str]) -> Iterator[str]:
    order = list(folders)
    folder = name.rpartition("/")[0]
    if folder not in folders:
        yield f"{name}: {folder}/ is not among the folders of scripts/check_layout.py"
        return
    for include in INCLUDE.findall(text):
        if folder_of(include) not in order[: order.index(folder) + 1]:
            yield f"{name}: includes {include}, which is not below {folder}/"
    own = f"saccade::{folders[folder]}".rstrip(":")
    opened = [found for found in namespaces_of(text) if found.startswith("saccade")]
    if opened and not any(f"{found}::".startswith(f"{own}::") for found in opened):
        yield f"{name}: is in namespace {opened[0]}, and its folder's is {own}"


def main(root: Path) -> int:
    layers = sorted({folder.partition("/")[0] for folder in FOLDERS})
    files = sorted(file for layer in layers for file in (root / layer).rglob("*") if file.suffix in SUFFIXES)
    folders = folders_in(root)
    texts = {str(file.relative_to(root)): file.read_text() for file in files}
    faults = [fault for name, text in texts.items() for fault in faults_of(name, text, folders)]
    for fault in faults:
        print(fault)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT))
