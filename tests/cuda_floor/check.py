"""Puts the CUDA code through what can be had of JetPack 4's CUDA 10.2: NVRTC and the runtime library.

NVRTC has nvcc's front end and writes its PTX. A later ptxas then checks that PTX, with our inline assembly,
against the version of the instruction set that it declares.
"""

import argparse
import ctypes
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BACKEND = ROOT / "hal/backends/cuda"
STAND_INS = Path(__file__).resolve().parent / "include"
# A PC's NVRTC lacks the Jetsons' architectures, so it is run as the next one up. The source is told the
# Jetson's, and so is ptxas.
NEAREST = {53: 60, 62: 70, 72: 75}


def result_of(nvrtc, program, what):
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{what}")(program, text)
    return text.value.decode()


def compile_kernels(toolkit, ptxas, source, sm):
    """Returns what is wrong, if anything, and how many kernels there are."""
    nvrtc = ctypes.CDLL(str(toolkit / "lib/libnvrtc.so.10.2"))
    program = ctypes.c_void_p()
    text = f'#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ {sm}0\n#include "{source}"\n'
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), text.encode(), b"unit.cu", 0, None, None)
    # It compiles no host code, so the functions that list the kernels are taken for the device's.
    words = [
        f"-arch=compute_{NEAREST.get(sm, sm)}",
        "-std=c++14",
        "-default-device",
        "-rdc=true",
        "-fmad=false",
    ]
    options = [word.encode() for word in (*words, f"-I{ROOT}", f"-I{STAND_INS}")]
    if nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options)) != 0:
        return result_of(nvrtc, program, "ProgramLog") or "NVRTC failed", 0

    ptx = re.sub(r"\.target sm_\d+", f".target sm_{sm}", result_of(nvrtc, program, "PTX"))
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(ptx)
        file.flush()
        command = [ptxas, f"-arch=sm_{sm}", "--compile-only", "-O0", "-o", os.devnull, file.name]
        assembled = subprocess.run(command, capture_output=True, text=True, check=False)
    kernels = ptx.count(".entry ")
    if assembled.returncode != 0:
        return assembled.stderr[:2000], kernels
    return ("" if kernels else "it gave no kernel"), kernels


def missing_functions(toolkit):
    """Those that the host code calls and CUDA 10.2's runtime lacks. Its headers are in no registry."""
    runtime = ctypes.CDLL(str(toolkit / "lib/libcudart.so.10.2"))
    called = set()
    for path in [*BACKEND.glob("*.cpp"), *BACKEND.glob("*.h")]:
        text = re.sub(r"(?m)^#(include|pragma).*", "", path.read_text())
        command = ["cpp", "-x", "c++", "-P", "-DCUDART_VERSION=10020"]
        called |= set(
            re.findall(r"\b(cuda[A-Z]\w+)\(", subprocess.check_output(command, input=text, text=True))
        )
    assert "cudaMalloc" in called
    return sorted(name for name in called if not hasattr(runtime, name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toolkit", type=Path, required=True)
    parser.add_argument("--ptxas", type=Path, required=True)
    parser.add_argument("--sources", type=Path, nargs="+", default=sorted(BACKEND.glob("kernels/*.cu")))
    parser.add_argument("sm", type=int, nargs="+")
    arguments = parser.parse_args()

    faults = [f"CUDA 10.2's runtime has no {name}" for name in missing_functions(arguments.toolkit)]
    kernels = 0
    with ProcessPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count()))) as pool:
        jobs = {
            (source, sm): pool.submit(compile_kernels, arguments.toolkit, arguments.ptxas, source, sm)
            for source, sm in product(arguments.sources, arguments.sm)
        }
        for (source, sm), job in jobs.items():
            fault, count = job.result()
            kernels += count
            if fault:
                faults.append(f"{source.name} for sm_{sm}: {fault}")
    print("\n".join(faults) or f"CUDA 10.2 compiles {kernels} kernels in {len(jobs)} compilations")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
