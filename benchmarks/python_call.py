"""What a call from Python adds to `Detector::detect`, on an array, with boxes, scores, ids and labels made.

    scripts/build --tests && scripts/python benchmarks/python_call.py [MODEL PICTURE [KEY VALUE]...]

The two take turns, a round each, and the figure is the median of the rounds' differences. A slow model's
own spread hides that, so the time outside the call into the library is given too.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("SACCADE_BUILD", "build")
SAMPLE = ROOT / "models" / "sample"
ROUNDS, CALLS = 41, 21


def python_round(detector: Any, rgb: np.ndarray) -> list[float]:
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        detector(rgb)
        times.append(1e6 * (time.perf_counter() - start))
    return times


def time_outside(native: Any, detector: Any, rgb: np.ndarray) -> float:
    detect, inside = native.detect_pixels, []

    def timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        status = detect(*arguments)
        inside.append(1e6 * (time.perf_counter() - start))
        return status

    native.detect_pixels = timed
    whole = [value for _ in range(5) for value in python_round(detector, rgb)]
    native.detect_pixels = detect
    return median(np.subtract(whole, inside))


def main(model: str, picture: str, *words: str) -> None:
    sys.path.insert(0, str(BUILD / "python"))
    import saccade

    words = ("batch", "1", *words)
    detector = saccade.Detector(model, **dict(zip(words[::2], words[1::2], strict=True)))
    rgb = np.asarray(Image.open(picture).convert("RGB"))
    command = [str(BUILD / "benchmarks" / "detect_call"), model, picture, *words]
    rounds = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cpp:
        assert cpp.stdin and cpp.stdout
        for _ in range(ROUNDS):
            print(CALLS, file=cpp.stdin, flush=True)
            rounds.append((float(cpp.stdout.readline()), median(python_round(detector, rgb))))
    print(f"{len(detector(rgb))} detections")
    print(f"C++ {median(a for a, _ in rounds):.1f} us, Python {median(b for _, b in rounds):.1f} us")
    print(f"Python adds {median(b - a for a, b in rounds):.1f} us")
    print(f"Outside the library: {time_outside(saccade._native, detector, rgb):.1f} us")


if __name__ == "__main__":
    default = [str(SAMPLE / "sample.yaml"), str(SAMPLE / "picture.jpg"), "size", "96", "threads", "1"]
    main(*(sys.argv[1:] or default))
