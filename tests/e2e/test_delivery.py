"""Brokers and receivers that refuse, and disks that fill: no message is lost in silence."""

import json
import re
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import suppress
from email.utils import formatdate
from pathlib import Path

import cv2
import numpy as np
import pytest
from faults import account, alarms, fill
from running import (
    SAMPLE,
    blank_camera,
    cheap_config,
    eventually,
    free_port,
    model,
    read_lines,
    still_camera,
)

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "outputs.md"
EVERYWHERE = {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}


def mqtt(broker, **more):
    return {"type": "mqtt", "url": broker.url, "topic": "site", "send": "frames", **more}


def hook(receiver, **more):
    return {"type": "webhook", "url": receiver.url, "send": "frames", **more}


def output(status):
    return status["outputs"][0]


def is_whole(numbers):
    return sorted(set(numbers)) == list(range(1, max(numbers) + 1))


def numbers(broker):
    return [message["seq"] for message in broker.numbered()]


@pytest.mark.parametrize("rule", ["acl_file {}", "message_size_limit 50", "max_packet_size 120"])
def test_a_broker_that_refuses_everything_is_an_alarm_and_the_messages_wait(service, broker, tmp_path, rule):
    (tmp_path / "acl").write_text("topic write site/status\n")
    broker.start(rule.format(tmp_path / "acl"))
    running = service(cheap_config(mqtt(broker)))
    status = running.until(
        lambda status: "delivery_refused" in alarms(status) and output(status)["outbox"] > 5
    )
    assert not status["healthy"] and output(status)["sent"] == output(status)["dropped"] == 0
    broker.stop()
    broker.start()
    eventually(lambda: len(numbers(broker)) > 10)
    assert is_whole(numbers(broker))


def test_the_manuals_acl_allows_all_that_a_box_sends(service, broker, tmp_path):
    (tmp_path / "acl").write_text(re.search(r"# /etc/mosquitto/acl\n(.*?)```", MANUAL.read_text(), re.S)[1])
    broker.start(f"acl_file {tmp_path}/acl")
    box = {"type": "mqtt", "url": broker.url, "username": "pole7", "send": "frames", "home_assistant": True}
    running = service(
        cheap_config(box, device="pole7", cameras={"gate": blank_camera(zones={"a": EVERYWHERE})})
    )
    eventually(lambda: any(topic.startswith("homeassistant/") for topic, _ in broker.messages()))
    assert "delivery_refused" not in alarms(running.until(lambda status: output(status)["sent"] > 2))


def test_with_the_manuals_settings_a_killed_broker_loses_nothing(service, broker):
    """Its subscriber is away, so only the broker has the messages."""
    broker.start(re.search(r"# mosquitto.conf.*?\n(.*?)acl_file", MANUAL.read_text(), re.S)[1])
    broker.subscriber.terminate()
    running = service(cheap_config(mqtt(broker)))
    running.until(lambda status: output(status)["sent"] >= 5)
    sent = output(running.status())["sent"]
    running.until(lambda status: output(status)["sent"] > sent)  # It saves just after it has acknowledged.
    running.kill()
    broker.process.kill()
    broker.stop()
    broker.start()
    eventually(lambda: numbers(broker)[:sent] == list(range(1, sent + 1)))


@pytest.mark.parametrize("rule", ["max_packet_size 400", "message_size_limit 300"])
def test_a_message_that_is_too_large_is_set_aside_and_the_rest_go(service, broker, rule):
    broker.start(rule)
    cameras = {"gate": blank_camera(), "busy": {"uri": str(SAMPLE / "picture.jpg")}}
    running = service(cheap_config(mqtt(broker), models={"shapes": model()}, cameras=cameras))
    status = running.until(lambda status: output(status)["dropped"] and "data_lost" in alarms(status))
    [aside] = read_lines(running.state / "rejected-mqtt.jsonl")
    assert account(status, "output mqtt")["dropped"] == {"rejected": 1}
    assert f"message {aside['seq']} of busy" in running.log()
    eventually(lambda: max(numbers(broker), default=0) > aside["seq"] + 3)
    assert is_whole([*numbers(broker), aside["seq"]])


def test_a_broker_that_retains_nothing_gets_the_messages(service, broker):
    broker.start("retain_available false")
    service(cheap_config(mqtt(broker)))
    assert eventually(lambda: numbers(broker))[0] == 1


@pytest.mark.parametrize("answer", [b"\x20\x02\x00\x01", b""], ids=["as it should", "by hanging up"])
def test_a_broker_without_mqtt_5(service, broker, answer):
    """Mosquitto, behind a door that turns away any protocol level but 4 (MQTT 3.1.1, 3.1.2.2)."""

    def relay(source, sink):
        with suppress(OSError):
            while block := source.recv(4096):
                sink.sendall(block)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Door(socketserver.BaseRequestHandler):
        def handle(self):
            connect = self.request.recv(4096)
            if b"MQTT\x04" not in connect:
                return self.request.sendall(answer)
            with socket.create_connection(("127.0.0.1", broker.port)) as inside:
                inside.sendall(connect)
                threading.Thread(target=relay, args=(inside, self.request), daemon=True).start()
                relay(self.request, inside)

    broker.start("max_packet_size 400")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Door) as door:
        threading.Thread(target=door.serve_forever, args=(0.05,), daemon=True).start()
        cameras = {"gate": blank_camera(), "busy": {"uri": str(SAMPLE / "picture.jpg")}}
        old = mqtt(broker, url=f"mqtt://127.0.0.1:{door.server_address[1]}")
        with service(cheap_config(old, models={"shapes": model()}, cameras=cameras)) as running:
            [aside] = eventually(lambda: read_lines(running.state / "rejected-mqtt.jsonl"))
            eventually(lambda: max(numbers(broker), default=0) > aside["seq"] + 3)
        door.shutdown()
    assert aside["source"] == "busy" and is_whole([*numbers(broker), aside["seq"]])
    assert "MQTT 3.1.1" in running.log()


@pytest.mark.parametrize("scheme", ["mqtt", "mqtts"])
def test_every_address_of_a_broker_is_tried(service, broker, mounts, tmp_path, scheme):
    (tmp_path / "hosts").write_text("::1 localhost\n127.0.0.1 localhost\n127.0.0.2 localhost\n")
    mounts.mount("--bind", tmp_path / "hosts", "/etc/hosts")
    port = free_port()
    settings, listener = mqtt(broker, url=f"{scheme}://localhost:{port}"), f"listener {port} 127.0.0.2\n"
    if scheme == "mqtts":
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        subprocess.run([*command.split(), "-keyout", "key", "-out", "crt"], cwd=tmp_path, check=True)
        listener += f"certfile {tmp_path}/crt\nkeyfile {tmp_path}/key\n"
        settings["ca_file"] = "crt"
    broker.start(listener + "allow_anonymous true")
    service(cheap_config(settings), wrapper=mounts.wrapper)
    assert eventually(lambda: numbers(broker))[0] == 1


def test_home_assistant_has_the_state_across_a_kill(service, broker):
    broker.start()
    rules = {
        "zones": {"yard": EVERYWHERE, "old": EVERYWHERE},
        "lines": {"door": {"from": [0, 0], "to": [0, 1]}},
    }
    config = cheap_config(mqtt(broker, send="events", home_assistant=True), models={"shapes": model()})
    running = service(config | {"cameras": {"gate": still_camera(5, **rules)}})
    eventually(lambda: broker.retained("site/gate/zones/yard") == "3")
    assert broker.retained("site/gate/lines/door/left") == "0"
    [removed] = {at for at, text in broker.messages() if at.endswith("/config") and "gate old" in text}
    running.kill()

    del rules["zones"]["old"]
    running.config["cameras"]["gate"] = blank_camera(**rules)
    running.save()
    running.start()
    eventually(lambda: broker.retained("site/gate/zones/yard") == "0")
    eventually(lambda: {(removed, ""), ("site/gate/zones/old", "")} <= set(broker.messages()))


def test_409_means_that_the_receiver_has_it(service, receiver):
    receiver.judge = lambda message: 409 if message["seq"] == 2 else 204
    status = service(cheap_config(hook(receiver))).until(lambda status: output(status)["sent"] >= 4)
    assert receiver.accepted()[:3] == [1, 3, 4] and output(status)["dropped"] == 0


@pytest.mark.parametrize("date", [False, True], ids=["seconds", "a date"])
def test_retry_after_is_heeded(service, receiver, date):
    receiver.answers.append(429)
    receiver.headers["Retry-After"] = formatdate(time.time() + 3600, usegmt=True) if date else "2"
    running = service(cheap_config(hook(receiver)))
    if date:
        running.until(lambda status: output(status)["outbox"] > 15)
        assert len(receiver.requests) == 1
    else:
        eventually(receiver.accepted)
        assert receiver.times[1] - receiver.times[0] >= 2


def test_a_receiver_that_rejects_everything_is_an_alarm_and_the_messages_wait(service, receiver):
    receiver.judge = lambda _: 400
    running = service(cheap_config(hook(receiver)))
    status = running.until(lambda status: "delivery_refused" in alarms(status) and len(receiver.requests) > 9)
    assert output(status)["dropped"] == 0 and not status["healthy"]
    running.stop()
    receiver.judge = lambda _: 204
    running.start()
    eventually(lambda: len(receiver.accepted()) > 10)
    assert is_whole(receiver.accepted())


def test_a_run_of_bad_messages_is_set_aside_without_waiting_for_each(service, receiver):
    bad = range(3, 23)
    receiver.judge = lambda message: 422 if message["seq"] in bad else 204
    running = service(cheap_config(hook(receiver), cameras={"gate": blank_camera(100)}))
    running.until(lambda status: output(status)["sent"] > 5)
    assert receiver.accepted()[:5] == [1, 2, 23, 24, 25]
    assert [message["seq"] for message in read_lines(running.state / "rejected-webhook.jsonl")] == list(bad)
    # Once a later one has been taken, each is tried once more, and no pause is logged.
    tried = [message["seq"] for *_, message in receiver.requests]
    assert tried[tried.index(23) + 1 : tried.index(24)] == list(bad)[1:]


def test_a_url_works_or_check_says_why_not(service, saccade, receiver, tmp_path):
    (tmp_path / "c.yaml").write_text(json.dumps(cheap_config(hook(receiver, url=receiver.url + "/a b"))))
    assert "%20" in saccade("check", tmp_path / "c.yaml", status=2).stderr
    service(cheap_config(hook(receiver, url=receiver.url.replace("//", "//user:p@ss@") + "/a@b")))
    _, path, headers, _ = eventually(lambda: receiver.requests)[0]
    assert (path, headers["Authorization"]) == ("/a@b", "Basic dXNlcjpwQHNz")


def pictures(folder, count):
    (folder / "pictures").mkdir()
    (folder / "one.png").write_bytes(cv2.imencode(".png", np.zeros((8, 8, 3), np.uint8))[1].tobytes())
    for number in range(count):
        (folder / "pictures" / f"{number:05}.png").hardlink_to(folder / "one.png")
    return {"gate": {"uri": "pictures"}}


def test_a_file_waits_for_a_slow_receiver(service, receiver, tmp_path):
    receiver.judge = lambda _: time.sleep(0.004) or 204
    config = cheap_config(hook(receiver, outbox="32kB"), cameras=pictures(tmp_path, 400))
    assert service(config, wait=False).process.wait(600) == 0
    assert receiver.accepted("frame") == list(range(400))


def test_an_outbox_that_filled_its_disk_gives_the_room_back(service, receiver, mounts, tmp_path):
    disk = mounts.disk(tmp_path / "state", "600k")
    receiver.judge = lambda _: 503
    config = cheap_config(hook(receiver), device="d" * 128, cameras={"g" * 128: blank_camera(400)})
    running = service(config, wrapper=mounts.wrapper, wait=False)
    running.state = disk
    running.until(lambda status: "disk_full" in alarms(status))
    config["cameras"] = {"gate": blank_camera(2)}
    assert running.reload() == ""
    receiver.judge = lambda _: 204
    running.until(lambda status: output(status)["outbox"] == 0 and "disk_full" not in alarms(status))
    assert (disk / "outbox-webhook.sqlite").stat().st_size < 100_000
    running.stop()
    running.start()
    running.until(lambda status: output(status)["sent"] > 1)
    assert receiver.accepted() == list(range(1, len(receiver.accepted()) + 1))


@pytest.mark.parametrize("name", ["jsonl", "renamed"])
def test_waiting_lines_go_to_the_new_path(service, mounts, tmp_path, name):
    fill(mounts.disk(tmp_path / "disk", "64k"))
    config = cheap_config({"type": "jsonl", "path": "disk/d.jsonl"})
    running = service(config, wrapper=mounts.wrapper)
    running.until(lambda status: output(status)["queued"] > 5)
    config["outputs"][0].update(path="d.jsonl", name=name)
    assert running.reload() == ""
    running.more_frames(2)
    frames = running.camera()["frames"]
    running.stop()
    written = [line["frame"] for line in read_lines(tmp_path / "d.jsonl")]
    assert written[0] == 0 and written == sorted(set(written)) and len(written) >= frames


def test_lines_that_a_reload_leaves_nowhere_to_go_are_an_alarm(service):
    running = service(cheap_config({"type": "jsonl", "path": "/dev/full"}))
    running.until(lambda status: output(status)["queued"] > 0)
    running.config["outputs"] = []
    assert running.reload() == ""
    assert "data_lost" in alarms(running.status())
