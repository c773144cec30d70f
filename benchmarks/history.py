"""Times the history's queries over HTTP while four cameras run, and counts the frames that they lose.

    scripts/python benchmarks/history.py [MILLIONS_OF_EVENTS...]

The default is 1 and 10, which needs 4 GB in $TMPDIR. It fails where a query of the first size takes 100 ms,
one of a later size takes 200 ms, or a frame is lost.
"""

import json
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from itertools import product
from pathlib import Path
from urllib.parse import urlencode

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "tests" / "e2e"), str(ROOT / "models" / "sample")]

from histories import DOOR, event_at, pacing_camera, stamp  # noqa: E402
from running import Service, blank_camera, eventually, free_port, model  # noqa: E402

PROGRAM = os.environ.get("SACCADE_PROGRAM", ROOT / "build" / "saccade")
DAY = 86400
SPAN = 80 * DAY
REPEATS = 7
KINDS = [("appear", "", ""), ("disappear", "", ""), ("cross", "door", "left"), ("cross", "door", "right")]
KINDS += [(kind, "yard", "") for kind in ("enter", "leave", "dwell", "occupancy")]
# 16 cameras and 3 classes. A month then has 144 counts in every hour.
SERIES = [(f"c{n}", *kind, label) for n, kind, label in product(range(16), KINDS, ("person", "car", "dog"))]


def fill(path: Path, count: int, now: float) -> None:
    """Appends events evenly over the span, the first of a rare class. The service indexes them."""
    line = json.dumps(event_at(now, 1, clip="c0-20270102T030405678Z-9f3a61c2.mp4", snapshot="x" * 35))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA journal_mode = OFF")
        rows = enumerate([*SERIES, ("c0", "appear", "", "", "bear")], 1000)
        database.executemany(
            "INSERT INTO series VALUES (?, ?, ?, ?, ?, ?, '', 0)", ((n, *key) for n, key in rows)
        )
        database.execute(
            """WITH RECURSIVE n(i) AS (VALUES (0) UNION ALL SELECT i + 1 FROM n WHERE i + 1 < :count)
            INSERT INTO events SELECT NULL, id, :start + i * :span / :count, type IN ('enter', 'cross'), :line
            FROM n CROSS JOIN series ON id = 1000 + CASE i WHEN 0 THEN :series ELSE i * 7 % :series END""",
            {
                "count": count,
                "start": int((now - SPAN) * 1000),
                "span": SPAN * 1000,
                "series": len(SERIES),
                "line": line,
            },
        )
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")


def queries(running: Service, now: float) -> dict[str, str]:
    middle = {"to": stamp(now - SPAN / 2)}
    month = {"from": stamp(now - 30 * DAY), "to": stamp(now)}
    cursor = json.loads(running.get(f"/api/v1/events?{urlencode(middle)}")[1])["next"]
    events: dict[str, dict[str, str | int]] = {
        "the newest 100": {},
        "the newest 1,000": {"limit": 1000},
        "1,000 from the middle, by cursor": {"limit": 1000, "cursor": cursor},
        "1,000 of one camera, type, class and line": {
            "limit": 1000,
            "camera": "c3",
            "type": "cross",
            "label": "car",
            "name": "door",
        },
        "1,000 of one class, as CSV": {"limit": 1000, "label": "dog", "format": "csv", **middle},
        "the one event of a rare class": {"label": "bear"},
        "a filter that matches nothing": {"camera": "c3", "type": "cross", "name": "yard"},
    }
    return {name: f"/api/v1/events?{urlencode(each)}" for name, each in events.items()} | {
        "a month of hourly counts, one camera": f"/api/v1/counts?{urlencode({**month, 'camera': 'c3'})}",
        "a month of hourly counts, all 16": f"/api/v1/counts?{urlencode(month)}",
    }


def measure(folder: Path, count: int, limit_ms: float) -> bool:
    config = {
        "models": {"shapes": model(), "tiny": model(size="32x32")},
        "cameras": {"gate": pacing_camera(folder / "scene") | {"model": "shapes"}}
        | {f"live{n}": blank_camera(15, model="tiny", lines=DOOR) for n in range(3)},
        "outputs": [],
        "history": {"max_size": "100GB"},
        "http": {"listen": f"127.0.0.1:{free_port()}"},
    }
    running = Service(PROGRAM, folder, config)
    try:
        running.stop()
        now = time.time()
        fill(running.state / "history.sqlite", count, now)
        running.start()
        eventually(lambda: running.get("/api/v1/events")[0] == 200, timeout=3600, interval=1)
        before, worst = running.status()["cameras"], 0.0
        print(f"{count:,} events: the median and the worst of {REPEATS}, in ms", flush=True)
        for name, path in queries(running, now).items():
            times = []
            for _ in range(REPEATS):
                start = time.perf_counter()
                status, body = running.get(path)
                times.append(1000 * (time.perf_counter() - start))
                assert status == 200, body
            print(f"  {name:44}{statistics.median(times):7.1f}{max(times):7.1f}{len(body) / 1000:9.0f} kB")
            worst = max(worst, *times)
        running.more_frames(30)
        pairs = list(zip(before, running.status()["cameras"], strict=True))
        frames, lost = (sum(new[key] - old[key] for old, new in pairs) for key in ("frames", "drops"))
        print(f"  {frames} frames were detected meanwhile, and {lost} lost")
        return worst < limit_ms and lost == 0
    finally:
        running.kill()


def main() -> int:
    within = True
    for index, millions in enumerate(sys.argv[1:] or ["1", "10"]):
        with tempfile.TemporaryDirectory() as folder:
            within &= measure(Path(folder), int(float(millions) * 1e6), 200 if index else 100)
    return int(not within)


if __name__ == "__main__":
    sys.exit(main())
