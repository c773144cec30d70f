"""The history: its queries, its bounds, and what it keeps through kills and bad disks."""

import csv
import io
import itertools
import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from faults import account, alarms, fill
from histories import DOOR, add_past, all_events, event_at, pacing_camera, query, stamp
from running import blank_camera, cheap_config, eventually, free_port, model, read_lines, still_camera

EVERYWHERE = {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}
KEY = ("source", "type", "name", "direction", "label")


def quiet(**more):
    return cheap_config(http={"listen": f"127.0.0.1:{free_port()}"}, **more)


def busy(camera, *outputs, **more):
    return quiet(models={"shapes": model()}, cameras={"gate": camera}, outputs=list(outputs), **more)


@pytest.fixture
def with_past(service):
    def start(events, config=None, **options):
        running = service(config or quiet(), **options)
        running.stop()
        add_past(running.state, events)
        running.start()
        return running

    return start


def totals(rows, field):
    sums = Counter()
    for row in rows:
        sums[tuple(row.get(key) for key in KEY)] += row[field]
    return sums


def counts_agree(running):
    running_totals = totals(json.loads(running.get("/counts")[1]), "total")
    return totals(query(running, "counts")["counts"], "count") == running_totals and running_totals


def table(body):
    return list(csv.DictReader(io.StringIO(body.decode("utf-8-sig"), newline="")))


def test_it_holds_what_outputs_were_sent_across_a_restart(service, tmp_path):
    lines = {"type": "jsonl", "path": "events", "send": "events"}
    running = service(busy(still_camera(5, zones={"yard": EVERYWHERE}), lines))
    eventually(lambda: len(all_events(running, type="enter")) == 3)
    metrics = 'saccade_zone_occupancy{camera="gate",name="yard"} 3\n'
    eventually(lambda: metrics in running.get("/metrics")[1].decode())
    series = 'saccade_count_total{camera="gate",type="enter",name="yard",direction="",label="circle"} 1\n'
    assert series in running.get("/metrics")[1].decode()
    running.stop()
    running.config["cameras"] = {"gate": blank_camera()}
    running.save()
    running.start()
    sent = read_lines(tmp_path / "events")
    assert all_events(running) == sorted(sent, key=lambda event: (event["time"], event["seq"]), reverse=True)
    assert sum(counts_agree(running).values()) == 3

    running.config["history"] = False
    assert running.reload() == "" and running.get("/api/v1/events")[0] == 404
    running.config["history"] = True
    assert running.reload() == ""
    eventually(lambda: running.get("/api/v1/events")[0] == 200)
    assert len(all_events(running)) == len(sent) and counts_agree(running)


def test_each_filter_and_page_equals_a_plain_search(with_past):
    chance, now = random.Random(1), int(time.time())
    events = []
    for seq in range(2500):
        kind = chance.choice(["appear", "enter", "cross"])
        fields = {
            "source": chance.choice(["gate", "lot"]),
            "type": kind,
            "label": chance.choice(["circle", "square"]),
            "name": None if kind == "appear" else chance.choice(["door", "yard"]),
            "direction": chance.choice(["left", "right"]) if kind == "cross" else None,
        }
        events.append(event_at(now - chance.randrange(600) * 60, seq, **fields))  # Many share a time.
    running = with_past(events[:2200])
    add_past(running.state, events[2200:])  # These are as the newest are, before they have been indexed.
    events.sort(key=lambda event: (event["time"], event["seq"]), reverse=True)

    since, until = stamp(now - 400 * 60), stamp(now - 100 * 60)
    tests = {
        ("camera", "lot"): lambda event: event["source"] == "lot",
        ("type", "appear,cross"): lambda event: event["type"] != "enter",
        ("label", "square"): lambda event: event["label"] == "square",
        ("name", "door"): lambda event: event.get("name") == "door",
        ("from", since): lambda event: event["time"] >= since,
        ("to", until): lambda event: event["time"] < until,
    }
    for chosen in itertools.chain.from_iterable(itertools.combinations(tests, size) for size in (0, 1, 2, 6)):
        wanted = [event for event in events if all(tests[each](event) for each in chosen)]
        assert wanted and all_events(running, limit=173, **dict(chosen)) == wanted, chosen
    assert query(running, "events")["events"] == events[:100]
    assert query(running, "events", camera="none") == {"events": [], "next": None}
    assert [int(row["seq"]) for row in table(query(running, "events", format="csv"))] == [
        e["seq"] for e in events
    ]
    cursor = running.ask("GET", "/api/v1/events?format=csv&limit=5").headers["Next-Cursor"]
    assert query(running, "events", cursor=cursor, limit=1)["events"] == [events[5]]
    counted = [event | {"count": 1} for event in events if event["type"] != "appear"]
    assert totals(query(running, "counts", by="day")["counts"], "count") == totals(counted, "count")

    mistakes = (
        "x=1 limit=0 limit=1001 limit=1e2 cursor=1 type=crossed format=xml camera=a&camera=b from=yesterday"
    )
    times = (
        "from=2027-02-30T00:00:00Z from=2027-01-02T09:00:00 to=2027-01-02T24:00:00Z to=2027-01-02T09:00:00+1"
    )
    for mistake in (*mistakes.split(), *times.split(), f"from={until}&to={since}"):
        status, body = running.get(f"/api/v1/events?{mistake}")
        assert status == 400 and mistake.partition("=")[0] in json.loads(body)["error"], mistake


@pytest.mark.parametrize(
    ("zone", "days"),
    [
        ("CET-1CEST,M3.5.0,M10.5.0/3", {"2025-03-30T00:00:00+01:00": 23, "2025-10-26T00:00:00+02:00": 25}),
        ("CST5CDT,M3.2.0/0,M11.1.0/1", {"2025-03-09T01:00:00-04:00": 23, "2025-11-02T00:00:00-04:00": 25}),
        ("IST-5:30", {"2025-03-30T00:00:00+05:30": 24}),
    ],
    ids=["summer time", "a change at midnight", "half an hour off"],
)
def test_local_days_are_right_and_counts_outlive_their_events(with_past, zone, days):
    starts = [datetime.fromisoformat(day).timestamp() for day in days]
    times = [start + half * 1800 for start in starts for half in range(-96, 96)]
    running = with_past([event_at(at, seq) for seq, at in enumerate(times)], env={"TZ": zone})
    eventually(lambda: all_events(running) == [])
    by_day = {row["start"]: row["count"] for row in query(running, "counts", by="day")["counts"]}
    for start, (day, hours) in zip(starts, days.items(), strict=True):
        assert by_day[day] == 2 * hours
        # The plus is not escaped, as people type it.
        rows = json.loads(running.get(f"/api/v1/counts?from={day}&to={stamp(start + hours * 3600)}")[1])[
            "counts"
        ]
        assert [datetime.fromisoformat(row["start"]).timestamp() - start for row in rows] == [
            3600 * hour for hour in range(hours)
        ]
        assert {row["count"] for row in rows} == {2}


def test_counts_that_are_sent_in_pieces_are_whole(with_past):
    first = (int(time.time()) // 3600 - 700) * 3600
    cells = list(itertools.product(range(first, first + 700 * 3600, 3600), ("gate", "lot", "dock")))
    past = [event_at(at, seq, source=camera) for seq, (at, camera) in enumerate(cells)]
    running = with_past(past, env={"TZ": "UTC"})
    assert running.ask("GET", "/api/v1/counts?format=csv").headers["Transfer-Encoding"] == "chunked"
    for rows in (query(running, "counts")["counts"], table(query(running, "counts", format="csv"))):
        assert [(datetime.fromisoformat(row["start"]).timestamp(), row["source"]) for row in rows] == cells
        assert {int(row["count"]) for row in rows} == {1}
    assert query(running, "counts", camera="none") == {"counts": []}


def test_it_keeps_within_its_size_and_its_age(with_past):
    now = time.time()
    unset_clock = [event_at(1000 + seq, seq) for seq in range(5)]
    running = with_past(unset_clock + [event_at(now - 60 * (6000 - seq), seq) for seq in range(5, 6000)])
    assert len(all_events(running)) == 6000, "an event from before the clock was set is not 50 years old"
    running.config["history"] = {"max_age": "4 days"}
    assert running.reload() == ""
    eventually(lambda: 5750 < len(all_events(running)) < 5761 and all_events(running)[-1]["seq"] > 5)

    running.config["history"] = {"max_size": "500kB"}
    assert running.reload() == ""
    eventually(lambda: sum(path.stat().st_size for path in running.state.glob("history.*")) < 500_000)
    kept = [event["seq"] for event in all_events(running)]
    assert len(kept) > 1000 and kept == list(range(5999, 5999 - len(kept), -1))
    assert sum(row["count"] for row in query(running, "counts")["counts"]) == 6000


def test_names_stay_text_in_sql_and_in_a_spreadsheet(service):
    names = [
        "'); DROP TABLE events; --",
        '=HYPERLINK("x")',
        " +1",
        "@a",
        "a;=1+1",
        "007",
        'say "é",\nthen',
        "%",
    ]
    config = busy(still_camera(5, zones=dict.fromkeys(names, EVERYWHERE)))
    running = service(config | {"models": {"shapes": model(classes=["circle"])}})
    eventually(lambda: len(all_events(running, type="enter")) == len(names))
    for name in names:
        assert [event["name"] for event in all_events(running, name=name, type="enter")] == [name]
    cells = {
        "'); DROP TABLE events;' --",
        '\'=HYPERLINK("x")',
        "' +1",
        "'@a",
        "a;'=1+1",
        "'007",
        'say "é",\nthen',
        "%",
    }
    for route in ("events", "counts"):
        rows = table(query(running, route, type="enter", format="csv"))
        assert {row["name"] for row in rows} == cells
        assert all(re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", row["local_time"]) for row in rows)


@pytest.mark.parametrize("kills", [4, pytest.param(40, marks=pytest.mark.slow)])
def test_kills_lose_nothing_that_was_delivered(service, receiver, tmp_path, kills):
    outputs = (
        {"type": "webhook", "url": receiver.url},
        {"type": "jsonl", "path": "events", "send": "events"},
    )
    running = service(busy(pacing_camera(tmp_path / "scene"), *outputs))
    chance, due, lines, requests = random.Random(kills), set(), 0, 0
    for _ in range(kills):
        eventually(lambda since=requests: "cross" in receiver.accepted("type")[since:])
        # That includes what the last run left in its outbox.
        due |= {*receiver.accepted()[requests:]}
        due |= {event["seq"] for event in read_lines(tmp_path / "events")[lines:]}
        time.sleep(chance.uniform(1, 1.25))
        running.kill()
        lines, requests = len(read_lines(tmp_path / "events")), len(receiver.requests)
        running.start()
    running.config["cameras"] = {"gate": blank_camera()}
    assert running.reload() == ""
    running.until(lambda status: account(status, "history")["waiting"] == 0)
    kept = [event["seq"] for event in all_events(running)]
    assert len(due) > kills and due <= set(kept) and len(kept) == len(set(kept))
    crossings = sum(counts_agree(running).values())
    print(f"{kills} kills: {len(due)} events were due, {len(kept)} are kept; {crossings} crossings")
    assert crossings >= len(all_events(running, type="cross")) > kills


@pytest.mark.parametrize("saved", [0, 5], ids=["behind", "ahead"])
def test_totals_that_a_kill_left_out_of_step_are_settled(service, saved):
    config = busy(still_camera(5, zones={"yard": EVERYWHERE})) | {
        "models": {"shapes": model(classes=["circle"])}
    }
    running = service(config)
    path = running.state / "counts.json"
    eventually(lambda: path.exists() and counts_agree(running))
    running.kill()
    counts = json.loads(path.read_text())
    counts["counts"][0] |= {"total": saved, "on_day": saved}
    path.write_text(json.dumps(counts))
    running.config["cameras"] = {"gate": blank_camera()}
    running.save()
    running.start()
    assert list(counts_agree(running).values()) == [max(saved, 1)]
    assert not query(running, "counts")["counts"][0]["start"].startswith("19")

    running.stop()
    path.unlink()
    running.start()
    assert json.loads(running.get("/counts")[1]) == [], "deleting the file resets the totals"
    assert sum(row["count"] for row in query(running, "counts")["counts"]) == max(saved, 1)


def test_totals_are_settled_too_where_the_history_cannot_be_opened_at_first(service, tmp_path):
    running = service(busy(pacing_camera(tmp_path / "scene")))
    eventually(lambda: len(all_events(running, type="cross")) >= 8)
    running.kill()
    (running.state / "counts.json").unlink(missing_ok=True)
    path = running.state / "history.sqlite"
    aside = path.rename(running.state / "aside")
    path.symlink_to(tmp_path)
    running.start()
    running.until(lambda status: "write_failed" in alarms(status) and json.loads(running.get("/counts")[1]))
    aside.replace(path)
    eventually(lambda: running.get("/api/v1/events")[0] == 200)
    assert sum(eventually(lambda: counts_agree(running)).values()) >= 8


def test_the_first_releases_counts_carry_over(service, tmp_path):
    state = shutil.copytree(Path(__file__).parent / "files" / "release-0.1" / "state", tmp_path / "state")
    counts = json.loads((state / "counts.json").read_text())
    counts["counts"][0]["total"] += 400
    (state / "counts.json").write_text(json.dumps(counts))
    running = service(quiet(cameras={"gate": blank_camera(lines=DOOR)}), env={"TZ": "UTC"})
    for _ in range(2):
        assert counts_agree(running) == totals(counts["counts"], "total")
        days = Counter()
        for row in query(running, "counts", by="day")["counts"]:
            days[row["start"][:10]] += row["count"]
        assert days == {
            "1970-01-01": 400,
            counts["counts"][0]["day"]: sum(row["on_day"] for row in counts["counts"]),
        }
        running.kill()
        running.start()


def overwrite(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * (path.stat().st_size - offset))


@pytest.mark.parametrize("offset", [0, 4096 * 12], ids=["from its start", "in its middle"])
def test_a_damaged_file_is_an_alarm_and_a_new_one_is_begun(with_past, tmp_path, offset):
    past = [event_at(time.time() - 1000 + seq, seq) for seq in range(500)]
    running = with_past(past, busy(pacing_camera(tmp_path / "scene")))
    eventually(lambda: json.loads(running.get("/counts")[1]))
    running.stop()
    overwrite(running.state / "history.sqlite", offset)
    running.start()
    running.get("/api/v1/events?limit=1000")
    running.until(lambda status: any("history.sqlite.damaged" in alarm for alarm in status["alarms"]))
    assert (running.state / "history.sqlite.damaged").exists()
    eventually(lambda: running.get("/api/v1/events")[0] == 200 and all_events(running, type="cross"))
    eventually(lambda: counts_agree(running))


def test_a_later_releases_file_is_left_alone(service):
    running = service(quiet())
    running.stop()
    with closing(sqlite3.connect(running.state / "history.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    before = (running.state / "history.sqlite").read_bytes()
    running.start()
    assert "a later saccade" in running.status()["alarms"][0] and running.get("/api/v1/events")[0] == 503
    running.more_frames(2)
    assert (running.state / "history.sqlite").read_bytes() == before


def test_on_a_full_disk_events_wait_and_the_camera_goes_on(service, mounts, tmp_path):
    disk = mounts.disk(tmp_path / "state", "2m")
    config = busy(pacing_camera(tmp_path / "scene"), {"type": "jsonl", "path": "events", "send": "events"})
    running = service(config, wrapper=mounts.wrapper, wait=False)
    running.state = disk
    running.until(lambda status: account(status, "history")["delivered"] > 0)
    fill(disk)
    running.until(lambda status: "disk_full" in alarms(status) and account(status, "history")["waiting"] > 4)
    (disk / "filler").unlink()
    sent = {event["seq"] for event in read_lines(tmp_path / "events")}
    eventually(
        lambda: running.get("/api/v1/events")[0] == 200 and sent <= {e["seq"] for e in all_events(running)}
    )
    eventually(lambda: counts_agree(running))
    assert account(running.status(), "history")["dropped"] == {}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_state_disk_that_hangs_stops_neither_a_camera_nor_a_reload(service, receiver, tmp_path):
    """Each write to it waits for as long as strace is attached."""
    running = service(busy(pacing_camera(tmp_path / "scene"), {"type": "webhook", "url": receiver.url}))
    eventually(receiver.accepted)
    paths = [word for path in (running.state, *running.state.glob("*.sqlite*")) for word in ("-P", path)]
    hang = ["-f", *paths, "-e", "inject=/pwrite|sync|utimensat:delay_enter=600000000", "-o", os.devnull]
    with subprocess.Popen(
        ["strace", *hang, "-p", str(running.process.pid)], stderr=subprocess.PIPE
    ) as tracer:
        try:
            while (line := tracer.stderr.readline()) and b"attached" not in line:
                pass
            if not line:
                pytest.skip("ptrace is not allowed here")
            running.config["cameras"]["gate"]["fps"] = 10
            assert running.reload() == ""
            running.config["outputs"][0]["headers"] = {"X-New": "1"}
            assert "does not answer" in running.reload()
            running.until(lambda status: "write_failed" in alarms(status))
            running.more_frames(3)
        finally:
            tracer.kill()
    assert running.reload() == ""
    eventually(lambda: counts_agree(running))
