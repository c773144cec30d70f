"""The service through a day's faults, on each JetPack's stand-ins. None of this is a board."""

# ruff: noqa: F401, F811 (the fixtures of jetsons.py)
import socket
from concurrent.futures import ThreadPoolExecutor

import cameras
import pytest
from jetsons import JETPACKS, few_plugins, jetson, json_lines
from running import eventually, free_port

SENSOR = {"uri": "csi://0", "size": "320x240"}


def part(width, fps, frames):
    caps = f"video/x-raw,format=I420,width={width},height=64,framerate={fps}/1"
    return f"videotestsrc pattern=ball num-buffers={frames} ! {caps} ! parts."


# Each connection sees a change of rate, and then one of size.
CHANGING = (
    f"concat name=parts ! {cameras.H264} name=pay0 {part(96, 10, 5)} {part(96, 20, 10)} {part(128, 10, -1)}"
)


def live_through_a_day(board, program):
    with (
        cameras.RtspCamera(program, CHANGING).start() as changing,
        cameras.RtspCamera(program).start() as steady,
        board.service(
            {"gate": {"uri": changing.uri}, "yard": {"uri": steady.uri}, "sensor": SENSOR}
        ) as running,
    ):

        def all_go_on():
            for name in running.config["cameras"]:
                running.more_frames(3, name)

        eventually(lambda: "the resolution changed from 96x64 to 128x64" in running.log())
        assert board.count("format change") >= 2
        all_go_on()

        steady.stop()
        board.start_fault("sensor unplugged")
        running.until(lambda _: all(running.camera(name)["reconnects"] for name in ("yard", "sensor")))
        steady.start()
        board.end_fault("sensor unplugged")
        all_go_on()

        board.start_fault("GPU is slow")
        drops, changes = running.camera("sensor")["drops"], board.count("format change")
        running.until(
            lambda _: running.camera("sensor")["drops"] > drops and board.count("format change") > changes
        )
        running.config["cameras"]["sensor"] = {**SENSOR, "size": "640x480"}
        assert running.reload() == ""
        board.end_fault("GPU is slow")
        all_go_on()

        del running.config["cameras"]["yard"]
        running.config["models"]["shapes"]["size"] = "64x64"
        assert running.reload() == ""
        all_go_on()

        status = running.status()
        assert not status["stalled"] and running.camera("sensor")["width"] == 640
        assert {(one["route"], one["copies"]) for one in status["cameras"]} == {("NVMM, read in place", 0)}
        running.stop()
        assert "not everything has stopped" not in running.log()
        lines = json_lines((running.folder / "stdout.jsonl").read_text())
        assert {line["source"] for line in lines} == {"gate", "yard", "sensor"}
    board.check_clean_exit()


@pytest.mark.parametrize("jetpack", JETPACKS)
def test_format_changes_reconnects_overload_reloads_and_a_stop(jetson, program, jetpack):
    live_through_a_day(jetson(jetpack), program)


def test_a_camera_that_cannot_be_stopped_is_reported_and_starves_the_watchdog(jetson, tmp_path):
    board = jetson("4")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        env = {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "2000000"}
        heard = []

        def listen():
            """Until the service has said that it is stopping."""
            systemd.settimeout(120)
            while not heard or heard[-1] != "STOPPING=1":
                heard.append(systemd.recv(4096).decode())

        http = {"listen": f"127.0.0.1:{free_port()}"}
        with ThreadPoolExecutor() as pool:
            listening = pool.submit(listen)
            with board.service({"gate": SENSOR}, env, http=http) as running:
                running.more_frames(2)
                board.start_fault("stop hangs")
                running.config["cameras"]["gate"] = {**SENSOR, "size": "640x480"}
                assert running.reload() == ""
                running.until(lambda status: status["stalled"])
                assert running.camera()["state"] == "reconnecting"
                assert running.camera()["error"].startswith("it cannot be stopped")
                assert running.get("/healthz")[0] == 503
                eventually(lambda: "gate: it cannot be stopped" in running.log())
                since = running.status()["uptime_s"]
                running.until(lambda status: status["uptime_s"] > since + 0.5)
                fed = heard.count("WATCHDOG=1")
                running.until(lambda status: status["uptime_s"] > since + 2.5)
                assert 0 < fed == heard.count("WATCHDOG=1")
                running.stop()
            listening.result()
