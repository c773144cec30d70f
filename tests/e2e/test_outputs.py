"""MQTT against a real Mosquitto, the webhook, the outbox, and a full disk."""

import base64
import json
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import unquote

import pytest
import yaml
from running import SAMPLE, blank_camera, cheap_config, eventually, free_port, model, read_lines, still_camera

AWKWARD = 'a"b\\c\nd/../e#+%é\x86'


def mqtt(broker, **more):
    return {"type": "mqtt", "url": broker.url, "topic": "site", "send": "frames", **more}


def saved_numbers(running, name="mqtt"):
    with closing(sqlite3.connect(f"file:{running.state}/outbox-{name}.sqlite?mode=ro", uri=True)) as outbox:
        return [json.loads(row[0])["seq"] for row in outbox.execute("SELECT json FROM messages ORDER BY id")]


def numbers(messages):
    return [message["seq"] for message in messages]


@pytest.mark.parametrize("outage", [0.5, pytest.param(60, marks=pytest.mark.slow)])
def test_nothing_is_lost_to_outages_or_a_kill(service, broker, outage):
    running = service(cheap_config(mqtt(broker)))
    running.until(lambda status: status["outputs"][0]["outbox"] >= 3)  # the broker is down at the start
    broker.start()
    eventually(lambda: len(broker.numbered()) >= 10)
    eventually(lambda: broker.retained("site/status") == "online")

    broker.stop()
    before, start = running.camera(), time.monotonic()
    time.sleep(outage)
    running.until(lambda status: status["outputs"][0]["outbox"] >= 5)
    after = running.camera()
    rate = (after["frames"] - before["frames"]) / (time.monotonic() - start)
    print(f"{rate:.2f} frames/s of 10 in the outage")
    if outage == 60:
        assert after["drops"] == before["drops"] and rate > 9.9
    running.kill()
    saved = saved_numbers(running)

    running.start()
    running.until(lambda status: status["outputs"][0]["outbox"] > len(saved))
    broker.start()
    eventually(lambda: len(broker.numbered()) > saved[-1] + 5)
    running.stop()
    eventually(lambda: broker.messages()[-1] == ("site/status", "offline"))
    received, left = numbers(broker.numbered()), saved_numbers(running)
    print(f"{len(saved)} messages in the outbox at the kill, {len(received)} received in all")
    first, second = received[: saved[-1]], received[saved[-1] :]
    assert first == list(range(1, saved[-1] + 1))
    assert second == list(range(second[0], second[0] + len(second))) and second[0] > saved[-1]
    assert left == [] or (
        outage < 60 and left[0] <= second[-1] + 1
    )  # A slow stop leaves some for the next run.


@pytest.mark.parametrize("count", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_a_fleet_shares_one_broker(service, broker, tmp_path, count):
    broker.start()
    outputs = [{"type": "mqtt", "url": broker.url, "send": "frames"}, {"type": "jsonl", "path": "d.jsonl"}]
    cameras = {"gate": blank_camera(5)}
    fleet = [
        service(cheap_config(*outputs, device=f"pole{i}", cameras=cameras), tmp_path / str(i))
        for i in range(count)
    ]
    for running in fleet:
        running.until(lambda status: status["outputs"][0]["sent"] >= 2)
    broker.stop()
    fleet[-1].more_frames(2)
    broker.start()
    for running in fleet:
        running.until(
            lambda status: status["outputs"][0]["state"] == "up" and status["outputs"][0]["outbox"] < 3
        )
    for running in fleet:
        running.stop()
    for i, running in enumerate(fleet):
        written = [line["frame"] for line in read_lines(running.folder / "d.jsonl")]
        eventually(lambda i=i: broker.retained(f"saccade/pole{i}/status") == "offline")
        left = saved_numbers(running)  # for the next run, where a slow machine did not deliver them in time
        delivered = written[: left[0] - 1] if left else written

        def frames(device=f"pole{i}"):
            return [message["frame"] for message in broker.numbered(device)]

        eventually(lambda delivered=delivered: frames()[: len(delivered)] == delivered)
        assert len(delivered) + len(left) == len(written)
    print(f"{count} services, {len(broker.numbered())} messages")


def test_events_names_discovery_and_the_will(service, broker, tmp_path):
    broker.start()
    labels = ['ci"r\\cle', "squ/are", "tri#+angle"]
    (tmp_path / "odd.names").write_text("\n".join(labels))
    zones = {AWKWARD: {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}}
    config = {
        "device": AWKWARD,
        "models": {"shapes": model(labels="odd.names")},
        "cameras": {AWKWARD: still_camera(zones=zones)},
        "outputs": [
            {"type": "mqtt", "url": broker.url, "topic": "site/north/", "home_assistant": True},
            {"type": "clips", "directory": "clips", "after": "0.2s"},
        ],
    }
    running = service(config)
    eventually(lambda: {"appear", "enter", "occupancy"} <= {event["type"] for event in broker.numbered()})
    for event in broker.numbered():
        assert event["device"] == event["source"] == event.get("name", AWKWARD) == AWKWARD
        assert event["label"] in labels
    (topic,) = {topic for topic, _ in broker.messages() if topic.endswith("/events")}
    assert [unquote(level) for level in topic.split("/")] == ["site", "north", AWKWARD, "events"]

    snapshot = next(event["snapshot"] for event in broker.numbered() if "snapshot" in event)
    assert "/" not in snapshot and eventually((tmp_path / "clips" / snapshot).exists)

    eventually(lambda: len({at for at, _ in broker.messages() if at.startswith("homeassistant/")}) >= 2)
    entities = {at: json.loads(text) for at, text in broker.messages() if at.startswith("homeassistant/")}
    assert sorted(at.split("/")[1] for at in entities) == ["event", "sensor"]
    for at, entity in entities.items():
        levels = [unquote(level) for level in entity["state_topic"].split("/")]
        assert levels[2:] == ([AWKWARD, "events"] if "/event/" in at else [AWKWARD, "zones", AWKWARD])
        assert entity["availability_topic"] == "site/north/status"
        assert json.loads(broker.retained(at)) == entity
    del config["cameras"][AWKWARD]["zones"]
    assert running.reload() == ""
    eventually(lambda: (max(entities), "") in broker.messages())

    running.kill()
    eventually(lambda: broker.retained("site/north/status") == "offline")


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls_with_a_password_and_a_client_certificate(service, broker, tmp_path):
    for name in ("server", "client"):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=" + name
        more = f" -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
        subprocess.run((command + more).split(), cwd=tmp_path, check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "pole", "hunter2"], check=True)
    port = free_port()
    secure = mqtt(broker, url=f"mqtts://127.0.0.1:{port}", username="pole", password="hunter3")
    secure.update(cert_file="client.crt", key_file="client.key")
    running = service(cheap_config(secure))
    running.until(lambda status: str(port) in status["outputs"][0]["error"])
    broker.start(
        f"listener {port} 127.0.0.1\ncertfile {tmp_path}/server.crt\nkeyfile {tmp_path}/server.key\n"
        f"cafile {tmp_path}/client.crt\nrequire_certificate true\npassword_file {tmp_path}/users"
    )
    running.until(lambda status: "certificate verify failed" in status["outputs"][0]["error"])
    secure["ca_file"] = "server.crt"
    assert running.reload() == ""
    running.until(lambda status: "not authorised" in status["outputs"][0]["error"])
    assert broker.numbered() == []
    secure["password"] = "hunter2"
    assert running.reload() == ""
    received = numbers(eventually(broker.numbered))
    assert received == list(range(1, len(received) + 1))  # the outbox outlived both reloads
    assert "hunter" not in running.log()


def test_a_full_outbox_drops_its_oldest(service, broker):
    running = service(cheap_config(mqtt(broker, outbox="32kB"), cameras={"gate": blank_camera(200)}))
    running.until(lambda status: status["outputs"][0]["dropped"] > 50)
    running.kill()
    saved = saved_numbers(running)
    assert saved[0] > 50 and saved == list(range(saved[0], saved[-1] + 1))
    with closing(sqlite3.connect(running.state / "outbox-mqtt.sqlite")) as outbox:
        outbox.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert (running.state / "outbox-mqtt.sqlite").stat().st_size <= 32_000
    assert running.log().count("the outbox is full") == 1


def test_a_damaged_outbox_is_set_aside_and_a_later_one_is_left_alone(service, broker, saccade, tmp_path):
    path = tmp_path / "state" / "outbox-mqtt.sqlite"
    path.parent.mkdir()
    path.write_bytes(b"not a database" * 1000)
    running = service(cheap_config(mqtt(broker)))
    running.until(lambda status: status["outputs"][0]["outbox"] > 0)
    running.kill()
    assert saved_numbers(running) and Path(f"{path}.damaged").read_bytes().startswith(b"not a database")
    with closing(sqlite3.connect(path)) as outbox:
        outbox.execute("PRAGMA user_version = 2")
    assert "a later saccade" in saccade("run", running.path, status=1).stderr


def test_the_webhook_retries_in_order(saccade, receiver, tmp_path):
    receiver.answers += [503, 204, 404, 204]
    receiver.judge = lambda message: 400 if message["seq"] == 3 else 204
    hook = {"type": "webhook", "url": receiver.url + "/hook?key=hunter2", "headers": {"X-Site": "north"}}
    hook.update(username="pole", password="hunter2")
    config = {
        "models": {"shapes": model()},
        "cameras": {"clip": {"uri": str(SAMPLE / "clip.mp4")}},
        "outputs": [hook, {"type": "jsonl", "send": "events"}],
    }
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    result = saccade("run", tmp_path / "c.yaml")
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(events) > 3
    assert [message for status, _, _, message in receiver.requests if status == 204] == events[:2] + events[
        3:
    ]
    assert "so it is dropped" in result.stderr and "hunter2" not in result.stderr
    _, path, headers, _ = receiver.requests[0]
    assert (path, headers["X-Site"], headers["Content-Type"]) == (
        "/hook?key=hunter2",
        "north",
        "application/json",
    )
    assert headers["Authorization"] == "Basic " + base64.b64encode(b"pole:hunter2").decode()


def test_a_webhook_may_have_its_own_content_type(service, receiver):
    headers = {"content-type": "text/plain"}
    service(cheap_config({"type": "webhook", "url": receiver.url, "send": "frames", "headers": headers}))
    assert eventually(lambda: receiver.requests)[0][2].get_all("Content-Type") == ["text/plain"]


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_full_disk_is_one_alarm_and_writing_resumes(service, broker, tmp_path, from_the_start):
    """The disk is a small tmpfs in a mount namespace of the service's own."""
    (tmp_path / "disk").mkdir()
    mount = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        f'mount -t tmpfs -o size=2m tmpfs {tmp_path}/disk && eval "$0" && exec "$@"',
    ]
    if not shutil.which("unshare") or subprocess.run([*mount, "true", "true"], check=False).returncode != 0:
        pytest.skip("mount namespaces are not allowed here")
    broker.start()
    config = cheap_config(
        {"type": "jsonl", "path": "disk/d.jsonl"}, mqtt(broker), state_directory="disk/state"
    )
    config["cameras"]["gate"] = blank_camera(30)
    fill = f"! head -c 3M /dev/zero >{tmp_path}/disk/filler" if from_the_start else "true"
    running = service(config, wrapper=[*mount, fill], wait=False)
    eventually(lambda: "running 1 camera" in running.log())
    disk = Path(f"/proc/{running.process.pid}/root{tmp_path}/disk")
    running.state = disk / "state"
    if not from_the_start:
        running.more_frames(3)
        with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
            while filler.write(bytes(4096)):
                pass

    status = running.until(lambda status: status["outputs"][0]["state"] == "down")
    assert len(status["alarms"]) == 1 and status["alarms"][0].startswith("disk_full")
    delivered = len(broker.numbered())
    eventually(lambda: len(broker.numbered()) > delivered + 30)  # detection and delivery go on

    (disk / "filler").unlink()
    frames = running.until(lambda status: not status["alarms"])["cameras"][0]["frames"]
    eventually(lambda: len(read_lines(disk / "d.jsonl")) >= frames and len(broker.numbered()) >= frames)
    assert [line["frame"] for line in read_lines(disk / "d.jsonl")][:frames] == [
        message["frame"] for message in broker.numbered()
    ][:frames]
    assert numbers(broker.numbered())[:frames] == list(range(1, frames + 1))
    assert running.log().count("alarm ") == 1 and "writing has resumed" in running.log()
