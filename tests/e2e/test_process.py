"""The service under a wrong clock, a log that is not read, and too few resources."""

import fcntl
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest
from faults import Clock, is_sanitized
from running import (
    PATIENCE,
    SAMPLE,
    blank_camera,
    cheap_config,
    eventually,
    free_port,
    model,
    read_lines,
    still_camera,
)

YARD = {"yard": {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}}


@pytest.fixture
def plain_build(program):
    if is_sanitized(program):
        pytest.skip("this cannot be done to a build with AddressSanitizer")


def counting():
    config = cheap_config({"type": "jsonl", "path": "d.jsonl", "send": "events"})
    config["models"] = {"shapes": model(classes=["circle"])}
    return config | {
        "cameras": {"gate": still_camera(5, zones=YARD)},
        "http": {"listen": f"127.0.0.1:{free_port()}"},
    }


def counts(running):
    return [(row["total"], row["today"]) for row in json.loads(running.get("/counts")[1])]


def test_a_board_that_starts_in_1970_keeps_its_numbers_and_its_day(service, plain_build, tmp_path):
    clock = Clock(tmp_path)
    noon = time.time() // 86400 * 86400 + 43200
    clock.set(noon)
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / "sequence").write_text(f"saccade sequence 1\nnext {10**9:018}\n")
    running = service(counting(), env=clock.env)
    eventually(lambda: counts(running) == [(1, 1)])
    running.stop()

    clock.set(1000)
    (tmp_path / "state" / "sequence").write_text("")
    running.start()
    eventually(lambda: counts(running) == [(2, 2)])
    clock.set(noon + 60)
    running.more_frames(8)
    assert counts(running) == [(2, 2)]
    clock.set(noon + 86400)
    eventually(lambda: counts(running) == [(2, 0)])
    running.stop()
    events = read_lines(tmp_path / "d.jsonl")
    assert any(event["time"].startswith("1970") for event in events)
    assert [event["seq"] - 10**9 for event in events] == list(range(len(events)))


def test_a_day_that_was_wrongly_in_the_future_ends_at_the_next_midnight(service, plain_build, tmp_path):
    clock = Clock(tmp_path)
    midnight = time.time() // 86400 * 86400
    clock.set(midnight + 400 * 86400)
    running = service(counting(), env=clock.env)
    eventually(lambda: counts(running) == [(1, 1)])
    clock.set(midnight - 4)
    eventually(lambda: counts(running) == [(1, 0)])


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_the_folder_is_synced_after_the_counts_are_renamed(program, plain_build, tmp_path):
    config = counting() | {"cameras": {"gate": {"uri": str(SAMPLE / "clip.mp4"), "zones": YARD}}}
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    trace = ["strace", "--seccomp-bpf", "-f", "-y", "-e", "trace=fsync,/rename", "-o", tmp_path / "trace"]
    subprocess.run([*trace, program, "run", tmp_path / "c.yaml"], capture_output=True, check=False)
    after = (tmp_path / "trace").read_text().rpartition('counts.json"')[2]
    assert re.search(rf"fsync\(\d+<{tmp_path}/state>", after)


def test_a_log_that_is_not_read_holds_up_nothing(service, tmp_path):
    os.mkfifo(tmp_path / "log.txt")
    with open(tmp_path / "log.txt", "rb+", buffering=0) as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        config = cheap_config(http={"listen": f"127.0.0.1:{free_port()}"})
        config["cameras"]["down"] = {"uri": f"rtsp://127.0.0.1:{free_port()}/"}
        running = service(config)
        running.log_path = running.path  # Reading the pipe would never end.
        mistakes = json.dumps(config | {f"{number:0120}": 1 for number in range(200)})
        for _ in range(6):
            assert running.reload(mistakes) != ""
        assert int(re.search(rb"\nsaccade_log_dropped_total (\d+)", running.get("/metrics")[1])[1]) > 0
        attempts = running.camera("down")["reconnects"]
        eventually(lambda: running.camera("down")["reconnects"] > attempts)
        running.stop()


@pytest.mark.parametrize(
    ("limit", "values"),
    [
        ("-n", range(5, 26, 4)),
        ("-v", (110_000, 150_000)),
        ("-s 1000000 && ulimit -v", range(1_900_000, 10**7, 2 * 10**6)),
    ],
    ids=["descriptors", "address space", "threads"],
)
def test_low_limits_are_exit_1_with_a_cause(program, plain_build, tmp_path, limit, values):
    config = cheap_config(cameras={name: {"uri": str(SAMPLE / "clip.mp4")} for name in "ab"})
    (tmp_path / "c.yaml").write_text(json.dumps(config))

    def run(value, *words):
        command = ["sh", "-c", f'ulimit {limit} {value} && exec "$@"', "sh", program, *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)

    ends = [
        run(value, "run", tmp_path / "c.yaml") for value in values if run(value, "--version").returncode == 0
    ]
    assert any(end.returncode != 0 for end in ends)
    for end in ends:
        assert end.returncode == 0 or (end.returncode in (1, 2) and "error: " in end.stderr), end.stderr


def test_a_model_that_is_replaced_while_it_loads_is_loaded_again(service, tmp_path):
    """A lease holds the loader at the opening of the labels, when it has read the network."""
    for suffix in ("cfg", "weights", "names"):
        shutil.copy(SAMPLE / f"sample.{suffix}", tmp_path)
    labels = tmp_path / "sample.names"
    previous = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with labels.open("rb") as held:
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        running = service(cheap_config(models={"shapes": model(path="sample.cfg", size="32x32")}), wait=False)
        eventually(lambda: fcntl.fcntl(held, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
        (tmp_path / "sample.cfg").write_text("[net]\n[nonsense]\n")
    signal.signal(signal.SIGIO, previous)
    running.until(lambda status: status)
    assert "sample.cfg" in running.reload()


def test_a_reload_that_runs_out_of_threads_changes_nothing(service, plain_build):
    """Each thread's stack is 1 GiB of address space, and there is room for a few more."""
    running = service(cheap_config(), wrapper=["prlimit", f"--stack={1 << 30}"])
    running.more_frames(1)
    with open(f"/proc/{running.process.pid}/statm") as statm:
        size = int(statm.read().split()[0]) * resource.getpagesize()
    resource.prlimit(running.process.pid, resource.RLIMIT_AS, (size + (7 << 29), resource.RLIM_INFINITY))
    # A camera that is not there needs its one thread, and none of GStreamer's.
    absent = {f"c{number}": {"uri": "v4l2:///dev/video-none"} for number in range(10)}
    changed = cheap_config(cameras={"gate": blank_camera(), **absent}, device="new")
    device = running.status()["device"]
    assert running.reload(json.dumps(changed)) != ""
    status = running.status()
    assert [camera["name"] for camera in status["cameras"]] == ["gate"] and status["device"] == device
    running.more_frames(2)
