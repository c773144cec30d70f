"""What a second model on every person costs: the service's rate on copies of a video, without and with.

    scripts/python benchmarks/second_model.py --model yolov8n.sac --video people.mp4 [--second resnet18.onnx]

It prints a line of JSON. Each rate is that of the middle half of the frames.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


def measure(program: str, config: dict[str, Any], folder: Path) -> dict[str, float]:
    """Runs the service until its files end."""
    path = folder / "saccade.yaml"
    path.write_text(json.dumps(config))
    samples = []
    with subprocess.Popen([program, "-q", "run", str(path)], stdout=subprocess.DEVNULL) as service:
        while service.poll() is None:
            asked = subprocess.run([program, "status", "--json", str(path)], capture_output=True, check=False)
            if asked.stdout:
                samples.append(json.loads(asked.stdout))
            time.sleep(0.2)
    if service.returncode != 0:
        raise SystemExit(f"saccade run failed, with status {service.returncode}")

    def total(status: dict[str, Any], counter: str) -> int:
        return sum(camera[counter] for camera in status["cameras"])

    last = max(samples, key=lambda status: total(status, "frames"))
    middle = [s for s in samples if 0.25 <= total(s, "frames") / total(last, "frames") <= 0.75]
    if len(middle) < 5:
        raise SystemExit("the run was too short to time: raise --repeats")
    frames = total(middle[-1], "frames") - total(middle[0], "frames")
    return {
        "fps": round(frames / (middle[-1]["uptime_s"] - middle[0]["uptime_s"]), 1),
        "frames": total(last, "frames"),
        "copies": total(last, "copies"),
        "crops": sum(model["frames"] for model in last["models"] if model["name"] == "second"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--program", default=str(ROOT / "build" / "saccade"))
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--second", type=Path, default=ROOT / "models" / "sample" / "sample-colour.yaml")
    parser.add_argument("--video", type=Path, required=True)
    parser.add_argument("--label", default="person", help="the class whose crops go to the second model")
    parser.add_argument("--streams", type=int, default=16)
    parser.add_argument("--repeats", type=int, default=8, help="how many times each stream plays the video")
    given = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        videos = Path(name) / "videos"
        videos.mkdir()
        for number in range(given.repeats):
            (videos / f"{number}{given.video.suffix}").symlink_to(given.video.resolve())

        def rate(models: dict[str, Path], **keys: object) -> dict[str, float]:
            camera = {"uri": str(videos), "model": "first", **keys}
            config = {
                "models": {role: {"path": str(path.resolve())} for role, path in models.items()},
                "cameras": {f"stream{number}": camera for number in range(given.streams)},
            }
            return measure(given.program, config, Path(name))

        alone = rate({"first": given.model})
        then = {"extra": {"model": "second", "classes": [given.label]}}
        both = rate({"first": given.model, "second": given.second}, then=then)
    print(json.dumps({"without": alone, "with": both, "kept": round(both["fps"] / alone["fps"], 3)}))


if __name__ == "__main__":
    main()
