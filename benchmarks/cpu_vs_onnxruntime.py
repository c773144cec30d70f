#!/usr/bin/env python3
"""Times saccade's whole detector on the CPU against the network alone in ONNX Runtime, OpenVINO and ncnn.

saccade's time runs from a 1080p NV12 frame to boxes. The others' leaves out pre-processing and NMS.
The contenders take turns, round after round, so that a change in the machine's load meets them all.
It needs the packages of benchmarks/cpu_requirements.txt.
"""

import argparse
import importlib.metadata
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ncnn
import nncf
import numpy as np
import onnxruntime
import openvino
from numpy.typing import NDArray
from onnxruntime import quantization

Feed = dict[str, NDArray[np.float32]]
Run = Callable[[], object]
Contenders = dict[str, Callable[[], float]]


def open_session(model: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Its threads spin during a run, as they do by default, but not into the next contender's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def noise_for(session: onnxruntime.InferenceSession) -> Feed:
    feed = session.get_inputs()[0]
    shape = [
        n if isinstance(n, int) else usual for n, usual in zip(feed.shape, (1, 3, 640, 640), strict=True)
    ]
    return {feed.name: np.random.default_rng(0).random(shape, dtype=np.float32)}


def quantise_for_onnxruntime(model: Path, feed: Feed, output: Path) -> None:
    """Its fastest form on x86: unsigned activations and signed weights. Only its speed is of interest."""

    class Once:
        def __init__(self) -> None:
            self.feeds = iter([feed])

        def get_next(self) -> Feed | None:
            return next(self.feeds, None)

    quantization.quantize_static(model, output, Once(), activation_type=quantization.QuantType.QUInt8)


def onnxruntime_runs(model: Path, feed: Feed, threads: int, folder: Path) -> dict[str, Run]:
    quantise_for_onnxruntime(model, feed, folder / "int8.onnx")
    return {
        f"ONNX Runtime {precision}": partial(open_session(path, threads).run, None, feed)
        for precision, path in (("FP32", model), ("INT8", folder / "int8.onnx"))
    }


def openvino_runs(model: Path, feed: Feed, threads: int) -> dict[str, Run]:
    """Its floating point is whichever it finds fastest here, which may be BF16 or FP16."""
    core = openvino.Core()
    floating = core.read_model(model)
    floating.reshape({name: list(array.shape) for name, array in feed.items()})
    quantised = nncf.quantize(floating, nncf.Dataset([feed]), subset_size=1)
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    return {
        f"OpenVINO {precision}": partial(
            core.compile_model(network, "CPU", settings).create_infer_request().infer,
            feed,
            share_inputs=True,
            share_outputs=True,
        )
        for precision, network in (("float", floating), ("INT8", quantised))
    }


def ncnn_runs(model: Path, feed: Feed, threads: int, folder: Path) -> dict[str, Run]:
    """Floating point only: its Python package has no quantiser."""
    (picture,) = feed.values()
    shutil.copy(model, folder / "model.onnx")
    converter = importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")
    shape = ",".join(map(str, picture.shape))
    subprocess.run(
        [str(converter), "model.onnx", f"inputshape=[{shape}]"], cwd=folder, check=True, capture_output=True
    )
    net = ncnn.Net()
    net.opt.num_threads = threads
    if net.load_param(str(folder / "model.ncnn.param")) or net.load_model(str(folder / "model.ncnn.bin")):
        print(f"ncnn is left out: it cannot load what pnnx made of {model}", file=sys.stderr)
        return {}

    def run() -> None:
        with net.create_extractor() as extractor:
            extractor.input(net.input_names()[0], ncnn.Mat(picture[0]))
            if any(extractor.extract(name)[0] != 0 for name in net.output_names()):
                raise RuntimeError(f"ncnn cannot run {model}")

    return {"ncnn float": run}


def time_run(run: Run, seconds: float) -> float:
    run()
    times: list[float] = []
    while sum(times) < seconds or len(times) < 3:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    time.sleep(0.2)  # until its threads stop spinning
    return 1000 * statistics.median(times)


def time_saccade(command: list[str], instructions: str) -> float:
    environment = {**os.environ, "SACCADE_CPU": instructions, "SACCADE_LOG": "error"}
    result = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE)
    return float(json.loads(result.stdout)["ms"])


def other_contenders(model: Path, args: argparse.Namespace, folder: Path) -> Contenders:
    feed = noise_for(open_session(model, args.threads))
    runs = onnxruntime_runs(model, feed, args.threads, folder)
    runs |= openvino_runs(model, feed, args.threads)
    runs |= ncnn_runs(model, feed, args.threads, folder)
    return {name: partial(time_run, run, args.seconds) for name, run in runs.items()}


def our_contenders(model: Path, args: argparse.Namespace, folder: Path) -> Contenders:
    contenders: Contenders = {}
    sac = folder / "int8.sac"
    quantize = [
        args.saccade,
        "quantize",
        "--model",
        str(model),
        "--calibration",
        args.calibration,
        "-o",
        str(sac),
    ]
    subprocess.run(
        quantize, check=True, stdout=subprocess.DEVNULL, env={**os.environ, "SACCADE_LOG": "error"}
    )
    bench = [args.saccade, "bench", "--backend", "cpu", "--batch", "1", "--json"]
    bench += ["--threads", str(args.threads), "--seconds", str(args.seconds)]
    if args.pictures:
        bench += ["--pictures", args.pictures]
    for instructions in ["", *args.also]:
        for precision, path in (("fp32", model), ("int8", sac)):
            command = [*bench, "--model", str(path), "--precision", precision]
            name = f"saccade {precision.upper()} {instructions}".strip()
            contenders[name] = partial(time_saccade, command, instructions)
    return contenders


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    flags = facts.get("flags", facts.get("Features", "")).split()
    notable = [
        flag
        for flag in ("avx2", "avx512f", "avx512_vnni", "avx_vnni", "amx_int8", "asimddp")
        if flag in flags
    ]
    return f"{facts.get('model name', 'unnamed processor')} ({', '.join(notable)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="FP32 ONNX detectors")
    parser.add_argument("--calibration", required=True, help="pictures for saccade quantize")
    parser.add_argument("--pictures", help="real scenes to time saccade on, in place of generated frames")
    parser.add_argument("--saccade", default="build/saccade")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each contender in each round")
    parser.add_argument(
        "--also", action="append", default=[], metavar="SET", help="also time SACCADE_CPU=SET"
    )
    args = parser.parse_args()

    versions = (f"{name} {importlib.metadata.version(name)}" for name in ("onnxruntime", "openvino", "ncnn"))
    print(f"{processor()}; {args.threads} threads; load {os.getloadavg()[0]:.1f}; {', '.join(versions)}\n")
    print("| Model | Runtime | ms | Speed over the best of the others |\n|---|---|---|---|")
    for model in args.models:
        with tempfile.TemporaryDirectory() as folder:
            others = other_contenders(model, args, Path(folder))
            contenders = others | our_contenders(model, args, Path(folder))
            rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(args.rounds)]
        medians = {name: statistics.median(times[name] for times in rounds) for name in contenders}
        best = min(medians[name] for name in others)
        for name, ms in medians.items():
            print(f"| {model.stem} | {name} | {ms:.1f} | {best / ms:.2f} |", flush=True)


if __name__ == "__main__":
    main()
