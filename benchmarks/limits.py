"""Times the refusal of files that are past a limit, and jobs of one and of ten times their usual size.

    scripts/python benchmarks/limits.py [refusals] [growth]

Times are processor time, so that other work on the machine matters little.
"""

import json
import os
import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "e2e"))

import oversized  # noqa: E402

PROGRAM = os.environ.get("SACCADE_PROGRAM", ROOT / "build" / "saccade")
MODEL: list[object] = ["--model", oversized.SAMPLE / "sample.yaml", "--threads", 1, "--size", 64]


def refusals(folder: Path) -> bool:
    within = True
    for name in [*oversized.CASES, *oversized.JUNK]:
        status, _, seconds, memory = oversized.measure(PROGRAM, *oversized.write(folder, name))
        (folder / name).unlink()
        print(f"{name:18} exit {status} {seconds:6.2f} s {memory / 1e6:5.0f} MB", flush=True)
        within &= status == 2 and seconds < 5 and memory < 1e9
    return within


def pictures(folder: Path, count: int) -> list[str]:
    names = [f"{number}.jpg" for number in range(count)]
    for name in names:
        (folder / name).symlink_to(oversized.SAMPLE / "picture.jpg")
    return names


def evaluation(folder: Path, images: int, boxes: int) -> list[object]:
    draw = random.Random(1).randrange
    coco = {
        "images": [{"id": number, "file_name": name} for number, name in enumerate(pictures(folder, images))],
        "categories": [
            {"id": number, "name": name} for number, name in enumerate(["circle", "square", "triangle"])
        ],
        "annotations": [
            {"image_id": i % images, "category_id": i % 3, "bbox": [draw(550), draw(270), 90, 90]}
            for i in range(boxes)
        ],
    }
    (folder / "boxes.json").write_text(json.dumps(coco))
    return ["eval", *MODEL, "--annotations", folder / "boxes.json", "--images", folder]


def detection(folder: Path, images: int) -> list[object]:
    pictures(folder, images)
    return ["detect", *MODEL, "--json", folder]


# The usual size of a job, and what makes its files and gives its arguments.
# COCO val2017 has 5,000 images and 37,000 boxes.
JOBS: dict[str, tuple[int, Callable[[Path, int], list[object]]]] = {
    "detect, images": (1000, detection),
    "eval, images with 7 boxes each": (1000, lambda folder, count: evaluation(folder, count, 7 * count)),
    "eval, boxes on 100 images": (37000, lambda folder, count: evaluation(folder, 100, count)),
}


def growth(folder: Path) -> bool:
    finished = True
    for job, (usual, make) in JOBS.items():
        for count in (usual, 10 * usual):
            with tempfile.TemporaryDirectory(dir=folder) as files:
                status, _, seconds, memory = oversized.measure(PROGRAM, *make(Path(files), count))
            print(f"{job:32} {count:7} {seconds:6.2f} s {memory / 1e6:5.0f} MB", flush=True)
            finished &= status == 0
    return finished


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parts = {"refusals": refusals, "growth": growth}
        results = [parts[name](Path(scratch)) for name in sys.argv[1:] or parts]
    sys.exit(0 if all(results) else 1)
