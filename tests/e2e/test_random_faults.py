"""Seeded sequences of faults at the real service. SACCADE_FAULT_SEEDS says how many seeds to try."""

import os
import random
import time
from itertools import groupby

import pytest
from faults import Clock, account, alarms, fill, is_sanitized
from running import blank_camera, cheap_config, eventually, read_lines

STEPS = 12
# A start after a kill skips ahead by up to this many numbers.
SKIP = 1_000_000


def gaps(numbers):
    """The numbers missing within each run. Only the end of a run that was killed may be lost."""
    missing = set()
    for _, run in groupby(sorted(numbers), lambda number: (number - 1) // SKIP):
        run = list(run)
        missing |= set(range(run[0] - (run[0] - 1) % SKIP, run[-1])) - set(run)
    return missing


@pytest.mark.parametrize("seed", range(int(os.environ.get("SACCADE_FAULT_SEEDS", "2"))))
def test_the_accounts_and_the_bounds_hold(program, service, receiver, broker, mounts, tmp_path, seed):
    chance, clock = random.Random(seed), Clock(tmp_path)
    disks = {name: mounts.disk(tmp_path / name, "4m") for name in ("state", "lines", "clips")}
    config = cheap_config(
        {"type": "webhook", "url": receiver.url, "send": "frames"},
        {"type": "mqtt", "url": broker.url, "send": "frames"},
        {"type": "jsonl", "path": "lines/d.jsonl"},
        {"type": "clips", "directory": "clips"},
        cameras={"gate": blank_camera(30)},
    )
    broker.start()
    sanitized = is_sanitized(program)
    running = service(config, wrapper=mounts.wrapper, env={} if sanitized else clock.env, wait=False)
    running.state = disks["state"]
    running.until(lambda status: status["cameras"][0]["frames"] > 2)
    megabytes, descriptors, threads = running.footprint()

    def judge_by(rule):
        receiver.judge = rule

    def make_clips(mode):
        mounts.mount("-o", f"remount,bind,{mode}", tmp_path / "clips")

    def mend_disks():
        make_clips("rw")
        for disk in disks.values():
            (disk / "filler").unlink(missing_ok=True)

    def reload():
        config["outputs"][0]["headers"] = {"X-Turn": str(chance.random())}
        config["outputs"][1]["outbox"] = chance.randrange(10**7, 10**8)
        config["outputs"][2]["keep"] = chance.randrange(1, 9)
        running.reload()  # It is refused while a folder is read-only.

    def kill():
        running.kill()
        running.save()
        make_clips("rw")
        running.start()

    faults = [
        lambda: judge_by(lambda _: 503),
        lambda: judge_by(lambda _: 401),
        lambda: judge_by(lambda message: 422 if message["seq"] % 7 == 0 else 204),
        lambda: judge_by(lambda _: 204),
        lambda: broker.stop() if broker.process else broker.start(),
        lambda: fill(chance.choice(list(disks.values()))),
        lambda: make_clips("ro"),
        mend_disks,
        lambda: clock.set(chance.choice([86400, time.time(), time.time() + 10**8])),
        lambda: running.reload("models: ["),
        reload,
        kill,
    ]
    dropped = 0
    for _ in range(STEPS):
        chance.choice(faults)()
        running.more_frames(chance.randrange(1, 12))
        status = running.status()
        assert all(each["waiting"] >= 0 for each in status["accounts"])
        assert not (status["healthy"] and status["alarms"])
        before, dropped = dropped, sum(sum(each["dropped"].values()) for each in status["accounts"])
        if dropped > before:
            running.until(lambda status: "data_lost" in alarms(status))
        now = running.least_footprint(0.05)
        assert (sanitized or now[0] < megabytes + 64) and now[1] <= descriptors + 12 and now[2] <= threads + 6

    mend_disks()
    judge_by(lambda _: 204)
    if not broker.process:
        broker.start()

    def balanced(status):
        return all(
            each["state"] == "up"
            and each["queued"] + each["outbox"] == account(status, f"output {each['name']}")["waiting"] < 10
            for each in status["outputs"]
        )

    status = running.until(
        lambda status: balanced(status) and set(alarms(status)) <= {"data_lost", "overloaded"}
    )
    assert {reason for each in status["accounts"] for reason in each["dropped"]} <= {"rejected"}
    last = status["cameras"][0]["frames"]
    running.stop()
    rejected = {message["seq"] for answer, *_, message in receiver.requests if answer == 422}
    assert gaps({*receiver.accepted(), *rejected}) == set()
    eventually(lambda: broker.numbered() and not gaps(message["seq"] for message in broker.numbered()))
    frames = [line["frame"] for line in read_lines(disks["lines"] / "d.jsonl")][-last:]
    assert len(frames) == last and frames == sorted(set(frames))
