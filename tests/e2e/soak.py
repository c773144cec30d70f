"""The soak: the service under repeated faults, measured every second. scripts/soak builds and runs it."""

import argparse
import csv
import json
import re
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import zmq
from cameras import RtspCamera, video
from histories import pacing_camera, query
from running import PATIENCE, SAMPLE, Broker, Service, eventually, free_port, model, read_lines
from test_serve import rows_for

ROOT = Path(__file__).resolve().parents[2]
CYCLE = 30  # seconds
WARM_UP = 0.2  # of the run
# How much the median of each may rise from the first third of the warm run to the last.
ALLOWED = {
    "anonymous memory (MB)": 4,
    "memory (MB)": 4,
    "descriptors": 2,
    "threads": 2,
    "latency (ms)": 25,
    "GPU memory (MB)": 8,
}


def configuration(folder, cameras, broker, backend):
    (folder / "a.names").write_text("dog\ncat\ncar\n")  # which Frigate knows
    door = pacing_camera(folder / "scene", 4) | {"then": {"colour": {"model": "colour"}}}
    rules = {
        "zones": {"left": {"polygon": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]], "dwell": "1s"}},
        "lines": {"middle": {"from": [0.5, 0], "to": [0.5, 1]}},
    }
    return {
        "models": {
            "shapes": model(backend=backend, labels="a.names"),
            "colour": model(backend=backend, path=str(SAMPLE / "sample-colour.yaml")),
        },
        "cameras": {name: {"uri": camera.uri, "model": "shapes", **rules} for name, camera in cameras.items()}
        | {"door": door | {"model": "shapes"}},
        "outputs": [
            {"type": "mqtt", "url": broker.url},
            {"type": "jsonl", "path": "events.jsonl", "send": "events"},
            {"type": "jsonl", "path": "frames.jsonl", "max_size": "100kB", "keep": 2},
            {"type": "clips", "directory": "clips", "before": "2s", "after": "2s", "quota": "1MB"},
        ],
        "history": {"max_size": "1MB"},
        "serve": {"model": "shapes", "zmq": f"tcp://127.0.0.1:{free_port()}"},
        "http": {"listen": f"127.0.0.1:{free_port()}"},
    }


def faults(service, cameras, broker):
    """What happens at each second of a cycle. All is well again at its end."""
    config = service.config

    def add_a_camera_and_swap_the_model():
        config["cameras"]["extra"] = config["cameras"]["steady"]
        shapes = config["models"]["shapes"]
        shapes["score"] = 0.3 if shapes.get("score") == 0.25 else 0.25
        assert service.reload() == ""

    def break_the_file():
        assert service.reload("cameras: [") != ""

    def remove_the_camera():
        del config["cameras"]["extra"]
        assert service.reload() == ""

    return {
        1: cameras["dying"].stop,
        2: cameras["mute"].mute,
        3: broker.stop,
        4: add_a_camera_and_swap_the_model,
        7: cameras["dying"].start,
        9: break_the_file,
        11: cameras["mute"].unmute,
        13: remove_the_camera,
        15: broker.start,
    }


def use(service):
    """What other programs do every second, each on a new connection."""
    answer = service.ask("POST", "/api/v1/detect", (SAMPLE / "picture.jpg").read_bytes())
    assert answer.status == 200 and json.loads(answer.body)["detections"]
    with zmq.Context() as context, context.socket(zmq.REQ) as client:
        client.rcvtimeo, client.linger = 1000 * PATIENCE, 0
        client.connect(service.config["serve"]["zmq"])
        assert len(rows_for(client)) > 0
    query(service, "events")
    query(service, "counts")


def anonymous_memory(service):
    """The kernel may take back the pages of files at any time, which would hide a leak in the total."""
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+) kB", status)[1]) * 1024 / 1e6


def measure(service, schedule, seconds):
    start = time.monotonic()
    for second in range(seconds):
        time.sleep(max(start + second - time.monotonic(), 0))
        schedule.get(second % CYCLE, lambda: None)()
        use(service)
        status, metrics = service.get("/metrics")
        assert status == 200
        gpu = re.findall(rb"^saccade_gpu_memory_used_bytes\S* (.*)", metrics, re.MULTILINE)[:1]
        latency = service.camera("steady")["latency_ms"]
        yield (anonymous_memory(service), *service.footprint(), latency, *(float(b) / 1e6 for b in gpu))
        if second % 60 == 59:
            print(f"minute {second // 60 + 1} of {seconds / 60:g}", file=sys.stderr, flush=True)


def plot(series):
    """An SVG with a panel for each series."""
    width, height = 800, 110
    parts = []
    for row, (name, values) in enumerate(series.items()):
        top, most = 30 + row * (height + 35), max(values) * 1.1 or 1
        points = (
            f"{50 + i * width / len(values):.1f},{top + height * (1 - v / most):.1f}"
            for i, v in enumerate(values)
        )
        parts.append(
            f'<text x="50" y="{top - 6}">{name}, over {len(values) / 60:g} minutes</text>'
            f'<text x="45" y="{top + 10}" text-anchor="end">{most:.0f}</text>'
            f'<text x="45" y="{top + height}" text-anchor="end">0</text>'
            f'<rect x="50" y="{top}" width="{width}" height="{height}" fill="none" stroke="#999"/>'
            f'<polyline points="{" ".join(points)}" fill="none" stroke="#1565c0"/>'
        )
    size = f'width="{width + 70}" height="{len(series) * (height + 35) + 15}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
        f'<rect {size} fill="white"/>{"".join(parts)}</svg>\n'
    )


def is_flat(name, values):
    warm = values[int(len(values) * WARM_UP) :]
    span = max(len(warm) // 3 // CYCLE, 1) * CYCLE  # whole cycles, so that like is compared with like
    early, late = median(warm[:span]), median(warm[-span:])
    print(f"{name}: {early:.1f} after warm-up, {late:.1f} at the end")
    return late - early <= ALLOWED[name]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "saccade")
    parser.add_argument("--output", type=Path, default=ROOT / "build" / "soak")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ball = video(fps=5, width=160, height=120)
        cameras = {
            name: stack.enter_context(RtspCamera(options.program, ball)).start()
            for name in ("steady", "dying", "mute")
        }
        broker = stack.enter_context(Broker(folder / "broker"))
        broker.start()
        service = Service(options.program, folder, configuration(folder, cameras, broker, options.backend))
        stack.callback(shutil.copy, service.log_path, options.output)
        stack.callback(service.kill)

        samples = list(measure(service, faults(service, cameras, broker), options.minutes * 60))
        series = dict(zip(ALLOWED, zip(*samples, strict=False), strict=False))  # the last only with a GPU
        with (options.output / "soak.csv").open("w") as table:
            csv.writer(table).writerows([series, *samples])
        (options.output / "soak.svg").write_text(plot(series))
        flat = [is_flat(name, values) for name, values in series.items()]

        status = service.until(lambda status: status["healthy"])
        for camera in status["cameras"]:
            print(
                json.dumps(
                    {
                        key: camera[key]
                        for key in ("name", "frames", "drops", "reconnects", "copies", "decoder")
                    }
                )
            )
        service.stop()
        events = read_lines(folder / "events.jsonl")
        assert any("attributes" in event for event in events), "the second model answered"
        eventually(lambda: events and broker.numbered() == events)
    print(f"{status['reloads']['done']} reloads, and {status['reloads']['failed']} that were meant to fail")
    print(
        f"All {len(events)} events reached the broker, in order. The plot is {options.output / 'soak.svg'}."
    )
    print("Flat." if all(flat) else "NOT flat.")
    return int(not all(flat))


if __name__ == "__main__":
    sys.exit(main())
