"""Seeded sequences of faults at the real service. SACCADE_FAULT_SEEDS says how many seeds to try."""

import json
import os
import random
import time
from itertools import groupby

import numpy as np
import pytest
import zmq
from faults import Clock, account, alarms, fill, is_sanitized
from histories import all_events, pacing_camera
from running import PATIENCE, SAMPLE, blank_camera, eventually, free_port, model, read_lines
from test_history import counts_agree
from test_serve import rows_for

STEPS = 12
# A start after a kill skips ahead by up to this many numbers.
SKIP = 1_000_000
QUOTA = 2_000_000
PICTURE = (SAMPLE / "picture.jpg").read_bytes()


def gaps(numbers, expected=None):
    """The numbers missing within each run. Only the end of a run that was killed may be lost."""
    missing = set()
    for _, run in groupby(sorted(numbers), lambda number: (number - 1) // SKIP):
        run = list(run)
        missing |= set(range(run[0] - (run[0] - 1) % SKIP, run[-1])) - set(run)
    return missing if expected is None else missing & expected


class Trial:
    """A service with every kind of output, the history and `serve`, and what has been done to it."""

    def __init__(self, program, service, receiver, broker, mounts, folder, seed):
        self.receiver, self.broker, self.mounts, self.folder = receiver, broker, mounts, folder
        self.chance, self.clock = random.Random(seed), Clock(folder)
        self.disks = {name: mounts.disk(folder / name, "6m") for name in ("state", "lines", "clips")}
        self.config = {
            "models": {"tiny": model(size="32x32"), "shapes": model(size="128x96")},
            "cameras": {
                "gate": blank_camera(10, model="tiny"),
                "door": pacing_camera(folder / "scene", 8, decoded=False) | {"model": "shapes"},
            },
            "outputs": [
                {"type": "webhook", "url": receiver.url, "send": "events"},
                {"type": "mqtt", "url": broker.url, "send": "both"},
                {"type": "jsonl", "path": "lines/d.jsonl"},
                {"type": "clips", "directory": "clips", "before": "0.5s", "after": "0.5s", "quota": QUOTA},
            ],
            "history": {"max_age": "3650d"},  # beyond any step of the clock
            "serve": {"model": "shapes", "zmq": f"tcp://127.0.0.1:{free_port()}"},
            "http": {"listen": f"127.0.0.1:{free_port()}"},
        }
        (folder / "a.names").write_text("dog\ncat\ncar\n")  # which Frigate knows
        self.config["models"]["shapes"]["labels"] = "a.names"
        self.standing = set()  # The faults that are in force.
        broker.start()
        self.sanitized = is_sanitized(program)
        env = {} if self.sanitized else self.clock.env
        self.running = service(self.config, wrapper=mounts.wrapper, env=env, wait=False)
        self.running.state = self.disks["state"]
        self.begin_run()
        self.running.until(lambda status: account(status, "snapshots")["delivered"] > 0)
        self.footprint = self.running.footprint()

    def begin_run(self):
        self.accounts, self.served = {}, 0
        self.clips_could_fail = "full clips" in self.standing

    def set_fault(self, name, in_force=True):
        (self.standing.add if in_force else self.standing.discard)(name)
        self.clips_could_fail |= in_force and "clips" in name

    def answer_with(self, status):
        self.receiver.judge = lambda message: 204 if status == 422 and message["seq"] % 3 else status
        self.set_fault("webhook", status in (401, 503))

    def toggle_broker(self):
        self.broker.stop() if self.broker.process else self.broker.start()
        self.set_fault("mqtt", not self.broker.process)

    def fill_a_disk(self):
        name = self.chance.choice(list(self.disks))
        fill(self.disks[name])
        self.set_fault(f"full {name}")

    def lock_clips(self, locked=True):
        # A bind mount cannot be made read-only while a clip is open on it, but one can be put over it.
        if locked == ("read-only clips" in self.standing):
            return
        if locked:
            self.mounts.mount("--bind", "-o", "ro", self.folder / "clips", self.folder / "clips")
        else:
            self.mounts.unmount(self.folder / "clips")
        self.set_fault("read-only clips", locked)

    def mend_disks(self):
        self.lock_clips(False)
        for name, disk in self.disks.items():
            (disk / "filler").unlink(missing_ok=True)
            self.set_fault(f"full {name}", False)

    def step_clock(self):
        self.clock.set(self.chance.choice([86400, time.time(), time.time() + 10**8]))

    def reload_a_mistake(self):
        assert self.running.reload("models: [") != ""

    def reload(self):
        webhook, mqtt, lines, _ = self.config["outputs"]
        webhook["headers"] = {"X-Turn": str(self.chance.random())}
        mqtt["outbox"] = self.chance.randrange(10**7, 10**8)
        lines["keep"] = self.chance.randrange(1, 9)
        self.config["models"]["shapes"]["batch"] = self.chance.randrange(1, 3)
        refusal = self.running.reload()
        assert "Read-only" in refusal if "read-only clips" in self.standing else refusal == ""

    def kill(self):
        self.running.kill()
        self.running.save()
        self.lock_clips(False)
        self.running.start()
        self.begin_run()

    def throw_a_fault(self):
        answers = [lambda status=status: self.answer_with(status) for status in (503, 401, 422, 204)]
        disks = [self.fill_a_disk, self.lock_clips, self.mend_disks]
        others = [self.toggle_broker, self.step_clock, self.reload_a_mistake, self.reload, self.kill]
        self.chance.choice(answers + disks + others)()
        self.running.more_frames(self.chance.randrange(1, 8))

    def shows_its_faults(self, status):
        down = {output["name"] for output in status["outputs"] if output["state"] == "down"}
        signs = {
            "webhook": "webhook" in down,
            "mqtt": "mqtt" in down,
            "read-only clips": "write_failed" in alarms(status),
        }
        # Deleting old clips, or a log of SQLite's, makes room on the other two.
        signs["full lines"] = "disk_full" in alarms(status) and "jsonl" in down
        due = self.standing & set(signs)
        return all(signs[name] for name in due) and not (due and status["healthy"])

    def check_accounts(self):
        status = self.running.until(self.shows_its_faults)
        assert not (status["healthy"] and status["alarms"])
        assert account(status, "output webhook")["delivered"] <= len(self.receiver.accepted())
        before, self.accounts = self.accounts, {each["name"]: each for each in status["accounts"]}
        assert len(self.accounts) == 7
        for name, now in self.accounts.items():
            then = before.get(name, {"delivered": 0, "dropped": {}})
            assert now["waiting"] >= 0 and now["delivered"] >= then["delivered"], name
            assert set(now["dropped"]) <= self.losses_allowed(name), (name, now)
            if now["dropped"] != then["dropped"]:
                self.running.until(lambda status: "data_lost" in alarms(status))

    def losses_allowed(self, name):
        if name in ("clips", "snapshots"):
            return {"write_failed"} if self.clips_could_fail else set()
        return {"rejected"} if name == "output webhook" else set()

    def check_serving(self):
        answer = self.running.ask("POST", "/api/v1/detect", PICTURE)
        assert answer.status == 200 and json.loads(answer.body)["detections"]
        with zmq.Context() as context, context.socket(zmq.REQ) as client:
            client.rcvtimeo, client.linger = 1000 * PATIENCE, 0
            client.connect(self.config["serve"]["zmq"])
            assert len(rows_for(client)) > 0
        self.served += 2
        status = self.running.until(lambda status: account(status, "serve")["waiting"] == 0)
        assert account(status, "serve")["delivered"] == self.served
        assert self.running.get("/healthz")[0] == 200

    def check_bounds(self):
        def is_within():
            megabytes, descriptors, threads = np.subtract(self.running.footprint(), self.footprint)
            return (self.sanitized or megabytes < 64) and descriptors <= 12 and threads <= 6

        eventually(is_within)
        eventually(lambda: self.bytes_of_clips() <= QUOTA or "read-only clips" in self.standing)

    def bytes_of_clips(self):
        try:
            return sum(path.stat().st_size for path in self.disks["clips"].glob("door-*"))
        except FileNotFoundError:  # It was deleted meanwhile.
            return self.bytes_of_clips()

    def recover(self):
        self.mend_disks()
        self.answer_with(204)
        if not self.broker.process:
            self.toggle_broker()

        def has_caught_up(status):
            return set(alarms(status)) <= {"data_lost", "overloaded"} and all(
                each["state"] == "up"
                and each["queued"] + each["outbox"]
                == account(status, f"output {each['name']}")["waiting"]
                < 20
                for each in status["outputs"]
            )

        before = account(self.running.until(has_caught_up), "snapshots")["delivered"]
        self.running.until(lambda status: account(status, "snapshots")["delivered"] > before)
        self.check_accounts()

    def events_sent(self):
        messages = [*self.broker.numbered(), *(message for *_, message in self.receiver.requests)]
        return {message["seq"] for message in messages if "type" in message}

    def check_history(self):
        newest = max(self.events_sent())
        kept = eventually(lambda: newest in (kept := self.history()) and kept)
        assert len(kept) == len(set(kept)) and gaps(kept, self.events_sent()) == set()
        eventually(lambda: counts_agree(self.running))

    def history(self):
        return [event["seq"] for event in all_events(self.running)]

    def stop_and_check_deliveries(self):
        cameras, newest = self.running.status()["cameras"], max(self.events_sent())
        eventually(lambda: max(self.receiver.accepted(), default=0) >= newest)
        self.running.stop()
        rejected = {message["seq"] for answer, *_, message in self.receiver.requests if answer == 422}
        numbered = self.broker.numbered
        eventually(lambda: numbered() and not gaps(message["seq"] for message in numbered()))
        assert gaps({*self.receiver.accepted(), *rejected}, self.events_sent()) == set()
        lines = read_lines(self.disks["lines"] / "d.jsonl")
        for camera in cameras:
            frames = [line["frame"] for line in lines if line["source"] == camera["name"]]
            start = max((i for i in range(1, len(frames)) if frames[i] <= frames[i - 1]), default=0)
            assert len(frames[start:]) >= camera["frames"]
        assert not list(self.disks["clips"].glob("*.part")) and self.bytes_of_clips() <= QUOTA


@pytest.mark.parametrize("seed", range(int(os.environ.get("SACCADE_FAULT_SEEDS", "2"))))
def test_the_accounts_and_the_bounds_hold(program, service, receiver, broker, mounts, tmp_path, seed):
    trial = Trial(program, service, receiver, broker, mounts, tmp_path, seed)
    for _ in range(STEPS):
        trial.throw_a_fault()
        trial.check_serving()
        trial.check_accounts()
        trial.check_bounds()
    trial.recover()
    trial.check_history()
    trial.stop_and_check_deliveries()
