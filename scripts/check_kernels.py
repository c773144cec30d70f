"""Compiles the CUDA kernels for several architectures, and checks the machine code.

usage: check_kernels.py --cache FOLDER --toolkit FOLDER SM... [--toolkit FOLDER SM...]

Each convolution must hold the instruction that it is named for, wherever the planner can choose it, and every
kernel must fit its target's registers and shared memory.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
KERNELS = ROOT / "hal" / "backends" / "cuda" / "kernels"
STATIC_SHARED_LIMIT = 48 * 1024
SPILL_LIMIT = 256  # bytes; more means that an array of sums has left the registers

# The multiply in a kernel's name -> the machine instruction, on each architecture that runs it natively.
EXPECTED = {
    "Imma16832": dict.fromkeys((87, 90, 110), "IMMA.16832"),
    "StemImma16832": dict.fromkeys((87, 90, 110), "IMMA.16832"),
    "StemWmma": {72: "IMMA.8816"},
    "Imma8816": {75: "IMMA.8816"},
    "Wmma": {72: "IMMA.8816"},
    "WmmaPairs": {72: "IMMA.8816"},
    "Dp4a": dict.fromkeys((61, 72, 75, 87, 90, 110), "IDP.4A"),
    "Hmma16816": dict.fromkeys((87, 90, 110), "HMMA.16816"),
    "Hmma1688": {75: "HMMA.1688"},
    "Hmma884": {72: "HMMA.884"},
    "Half2": dict.fromkeys((53, 62), "HFMA2"),
    "Fma": dict.fromkeys((53, 61, 62, 72, 75, 87, 90, 110), "FFMA"),
    "Bmma168256": dict.fromkeys((87, 90), "BMMA.168256"),
    "Bmma88128": {75: "BMMA.88128"},
    "Popcount": dict.fromkeys((53, 61, 62, 72), "POPC"),
}
SOUGHT = sorted({instruction for targets in EXPECTED.values() for instruction in targets.values()})


@dataclass
class Kernel:
    name: str
    registers: int
    shared: int
    spilled: int
    threads: int
    instructions: list[str]


def run(toolkit: Path, tool: str, *arguments: object) -> str:
    environment = {**os.environ, "PATH": f"{toolkit / 'bin'}:{os.environ['PATH']}"}
    command = [tool, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(command)}\n{result.stdout}{result.stderr}")
    return result.stdout + result.stderr


def number(pattern: str, text: str, default: int = 0) -> int:
    match = re.search(pattern, text)
    return int(match[1]) if match else default


def compile_kernels(toolkit: Path, source: Path, sm: int) -> list[Kernel]:
    with tempfile.TemporaryDirectory() as scratch:
        cubin = Path(scratch, "kernels.cubin")
        flags = [
            "-std=c++14",
            "--fmad=false",
            "-Werror=all-warnings",
            "-Wno-deprecated-gpu-targets",
            "-Xptxas=-v",
        ]
        log = run(
            toolkit,
            "nvcc",
            *flags,
            f"-I{ROOT}",
            f"-arch=sm_{sm}",
            "-cubin",
            "--keep",
            "--keep-dir",
            scratch,
            source,
            "-o",
            cubin,
        )
        ptx = next(Path(scratch).glob("*.ptx")).read_text()
        entries = {text.partition("(")[0].strip(): text for text in ptx.split(".entry ")[1:]}
        reports = {text.partition("'")[0]: text for text in log.split("Compiling entry function '")[1:]}
        native = [name for name in reports if expected_instruction(name, sm)]
        code = run(toolkit, "cuobjdump", "-sass", "-fun", ",".join(native), cubin) if native else ""
    bodies = {text.split(None, 1)[0]: text for text in code.split("Function : ")[1:]}
    return [
        Kernel(
            name,
            number(r"Used (\d+) registers", report),
            number(r"(\d+) bytes smem", report),
            number(r"(\d+) bytes spill stores", report),
            number(r"\.maxntid (\d+)", entries[name], 32),
            [instruction for instruction in SOUGHT if f" {instruction}" in bodies.get(name, "")],
        )
        for name, report in reports.items()
    ]


def included(path: Path) -> set[Path]:
    names = re.findall(r'#include "(.*)"', path.read_text())
    return {path}.union(*(included(ROOT / name) for name in names))


def cached_kernels(toolkit: Path, source: Path, sm: int, cache: Path) -> list[Kernel]:
    inputs = b"".join(path.read_bytes() for path in [Path(__file__), *sorted(included(source))])
    entry = cache / f"{toolkit.name}-{sm}-{hashlib.sha256(inputs).hexdigest()[:32]}.json"
    if not entry.exists():
        entry.write_text(json.dumps([asdict(kernel) for kernel in compile_kernels(toolkit, source, sm)]))
    return [Kernel(**fields) for fields in json.loads(entry.read_text())]


def expected_instruction(name: str, sm: int) -> str | None:
    """Mangled names spell a type with its length in front."""
    if "8winograd" in name:
        return EXPECTED["Half2"].get(sm)
    convolves = any(
        f"{len(kernel)}{kernel}" in name for kernel in ("conv", "lean", "stem", "frame_stem", "fused")
    )
    multiplies = [multiply for multiply in EXPECTED if convolves and f"{len(multiply)}{multiply}" in name]
    return EXPECTED[multiplies[0]].get(sm) if multiplies else None


def faults(kernels: list[Kernel], sm: int) -> list[str]:
    found = []
    register_limit = 32768 if sm in (53, 62) else 65536
    for kernel in kernels:
        wanted = expected_instruction(kernel.name, sm)
        block = -(-kernel.registers // 8) * 8 * -(-kernel.threads // 128) * 128  # as the hardware rounds them
        if wanted and wanted not in kernel.instructions:
            found.append(f"{kernel.name} has no {wanted}")
        if wanted and kernel.spilled > SPILL_LIMIT:
            found.append(f"{kernel.name} spills {kernel.spilled} bytes")
        if block > register_limit:
            found.append(f"{kernel.name} needs {block} registers a block, of {register_limit}")
        if kernel.shared > STATIC_SHARED_LIMIT:
            found.append(f"{kernel.name} has {kernel.shared} bytes of static shared memory")
    present = {instruction for kernel in kernels for instruction in kernel.instructions}
    return found + [
        f"no kernel has {on[sm]}" for on in EXPECTED.values() if sm in on and on[sm] not in present
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--toolkit", nargs="+", action="append", required=True)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    sources = sorted(KERNELS.glob("*.cu"))
    failed = False
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = {
            int(sm): [
                pool.submit(cached_kernels, Path(toolkit), source, int(sm), arguments.cache)
                for source in sources
            ]
            for toolkit, *targets in arguments.toolkit
            for sm in targets
        }
        for sm, files in jobs.items():
            kernels = [kernel for file in files for kernel in file.result()]
            instructions = sorted({expected_instruction(kernel.name, sm) or "" for kernel in kernels} - {""})
            print(f"sm_{sm}: {len(kernels)} kernels; {', '.join(instructions)}", flush=True)
            for fault in faults(kernels, sm):
                print(f"  FAULT {fault}")
                failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
