"""Runs the fuzzer on each parser for a given processor time. scripts/fuzz calls this."""

import argparse
import math
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

import seeds

# The sanitizers make code some five times slower and twice as large.
LIMITS = ["-malloc_limit_mb=1000", "-rss_limit_mb=2048", "-timeout=60"]
KNOWN_LEAKS = seeds.ROOT / "tests/sanitizers/leaks.txt"


def fuzz(fuzzer, folder, parser, seconds):
    """Returns the processor time taken, the number of inputs tried, and whether all were harmless."""
    corpus, found = folder / "corpus" / parser, folder / "found" / parser
    for path in (corpus, found):
        path.mkdir(parents=True, exist_ok=True)
    command = [
        fuzzer,
        corpus,
        folder / "seeds" / parser,
        f"-artifact_prefix={found}/",
        "-print_final_stats=1",
    ]
    log = folder / f"{parser}.log"
    with log.open("w") as output:
        child = subprocess.Popen(
            [*command, *LIMITS],
            env={
                "TMPDIR": "/dev/shm",
                "ASAN_OPTIONS": "malloc_context_size=4:quarantine_size_mb=64",
                "LSAN_OPTIONS": f"suppressions='{KNOWN_LEAKS}':print_suppressions=0",
                "UBSAN_OPTIONS": "print_stacktrace=1",
                **os.environ,
                "SACCADE_FUZZ": parser,
            },
            stderr=output,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (seconds, resource.RLIM_INFINITY)),
        )
        _, status, usage = os.wait4(child.pid, 0)
    runs = re.search(rb"number_of_executed_units: (\d+)", log.read_bytes())
    return usage.ru_utime + usage.ru_stime, int(runs[1]) if runs else 0, status == 0


def main():
    options = argparse.ArgumentParser()
    options.add_argument("fuzzer", type=Path)
    options.add_argument("folder", type=Path)
    options.add_argument("--seconds", type=int, default=600)
    options.add_argument("parsers", nargs="*")
    arguments = options.parse_intermixed_args()
    known = subprocess.check_output([arguments.fuzzer], text=True).split()
    if set(arguments.parsers) - set(known):
        options.error(f"the parsers are {', '.join(known)}")
    if not (arguments.folder / "seeds").exists():
        seeds.make(arguments.folder / "seeds")
    faults = 0
    for parser in arguments.parsers or known:
        seconds, runs, clean = 0, 0, True
        while clean and seconds < arguments.seconds:  # On a busy machine the kernel's limit comes early.
            left = math.ceil(arguments.seconds - seconds)
            taken, tried, clean = fuzz(arguments.fuzzer, arguments.folder, parser, left)
            seconds, runs = seconds + taken, runs + tried
        verdict = "nothing found" if clean else f"A FAULT: see {arguments.folder}/{parser}.log"
        print(f"{parser:10} {seconds:5.0f} s {runs:9} inputs  {verdict}", flush=True)
        faults += not clean
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
