"""A running service, and a real MQTT broker with a subscriber, for tests and the soak."""

import contextlib
import http.client
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

SAMPLE = Path(__file__).resolve().parents[2] / "models" / "sample"
MOSQUITTO = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
PATIENCE = 60


def eventually(condition, timeout=PATIENCE, interval=0.05):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(interval)
    return value


# Below the kernel's own range, from which any connection might take a port while its server is down.
_ports = iter(random.SystemRandom().sample(range(10_000, 32_000), 5_000))


def free_port():
    for port in _ports:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no port is free")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def model(**more):
    return {"path": str(SAMPLE / "sample.yaml"), "backend": "cpu", "threads": 1, **more}


def blank_camera(fps=10, **more):
    """A live camera that shows nothing, and costs next to nothing."""
    caps = f"video/x-raw,format=I420,width=32,height=32,framerate={fps}/1"
    return {"gstreamer": f"videotestsrc is-live=true pattern=black ! {caps}", **more}


def still_camera(fps=10, parks=False, **more):
    """A live camera that shows the sample's shapes. Unless they may park, their tracks end with each run."""
    more = more if parks else {"tracker": {"parked_for": 0}} | more
    source = f'filesrc location="{SAMPLE / "picture.jpg"}" ! jpegdec ! imagefreeze is-live=true'
    return {"gstreamer": f"{source} ! video/x-raw,framerate={fps}/1", **more}


def dropping_camera(fps=10, **more):
    """The same picture, from a pipeline with a live source in it, whose frames do not wait for a detector."""
    camera = still_camera(fps, **more)
    return camera | {"gstreamer": f"{blank_camera(1)['gstreamer']} ! fakesink {camera['gstreamer']}"}


def cheap_config(*outputs, **more):
    """One blank camera on a tiny network."""
    return {
        "models": {"shapes": model(size="32x32")},
        "cameras": {"gate": blank_camera()},
        "outputs": list(outputs),
        **more,
    }


def read_lines(path):
    """The whole lines of a JSON Lines file that may be growing."""
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []


class Service:
    def __init__(self, program, folder, config, env=None, wrapper=(), wait=True):
        folder.mkdir(exist_ok=True)
        self.folder, self.config = folder, config
        self.path, self.log_path = folder / "saccade.yaml", folder / "log.txt"
        self.command = [*wrapper, str(program), "run", str(self.path)]
        self.env = {**os.environ, **(env or {})}
        self.state = folder / config.get("state_directory", "state")
        self.last_status = None
        self.save()
        self.start(wait)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log()[-4000:], self.last_status)  # pytest shows them when the test has failed

    def save(self):
        try:
            import yaml
        except ImportError:  # on a bare board: JSON is YAML too
            self.path.write_text(json.dumps(self.config))
        else:
            self.path.write_text(yaml.safe_dump(self.config, sort_keys=False))

    def start(self, wait=True):
        with self.log_path.open("a") as log, (self.folder / "stdout.jsonl").open("a") as out:
            self.process = subprocess.Popen(self.command, stdout=out, stderr=log, env=self.env)
        if wait:
            try:
                self.until(lambda status: status)
            except BaseException:
                self.kill()
                raise

    def log(self):
        return self.log_path.read_text(errors="replace")

    def status(self):
        """What `saccade status --json` prints, without the cost of a process. None if nothing answers."""
        with socket.socket(socket.AF_UNIX) as peer:
            if peer.connect_ex(str(self.state / "status.sock")) != 0:
                return None
            peer.sendall(b"GET /status HTTP/1.0\r\n\r\n")
            with peer.makefile("rb") as answer:
                return json.loads(answer.read().partition(b"\r\n\r\n")[2])

    def until(self, condition, timeout=PATIENCE, interval=0.05):
        """Waits for a status that meets `condition`, and returns it."""

        def met():
            assert self.process.poll() is None, f"exit {self.process.returncode}\n{self.log()}"
            self.last_status = status = self.status()
            return status and condition(status) and status

        return eventually(met, timeout, interval)

    def camera(self, name="gate"):
        return next(camera for camera in self.status()["cameras"] if camera["name"] == name)

    def more_frames(self, count, name="gate"):
        wanted = self.camera(name)["frames"] + count
        self.until(lambda _: self.camera(name)["frames"] >= wanted)

    def reload(self, text=None):
        """Writes `text`, or else `self.config`, and returns why the reload failed; '' if it did not."""
        before = self.status()["reloads"]
        self.save() if text is None else self.path.write_text(text)
        self.process.send_signal(signal.SIGHUP)
        return self.until(lambda status: status["reloads"] != before)["reloads"]["error"]

    def ask(self, method, path, body=None, **headers):
        """The response, with all of its body as `body`."""
        port = int(self.config["http"]["listen"].rpartition(":")[2])
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def get(self, path, method="GET", **headers):
        response = self.ask(method, path, **headers)
        return response.status, response.body

    def footprint(self):
        """Resident megabytes, descriptors and threads."""
        proc = Path(f"/proc/{self.process.pid}")
        resident = int((proc / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
        return resident, len(os.listdir(proc / "fd")), len(os.listdir(proc / "task"))

    def processor_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def least_footprint(self, seconds=0.2):
        """The lowest of ten looks, which leaves out whatever is only passing."""
        looks = [time.sleep(seconds / 10) or self.footprint() for _ in range(10)]
        return [min(values) for values in zip(*looks, strict=True)]

    def stop(self):
        """SIGTERM, which must end it with status 0."""
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Broker:
    """The subscriber's session is persistent, so it misses nothing while it is reconnecting."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.port, self.subscribers_port = folder, free_port(), free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process = self.subscriber = None

    @staticmethod
    def installed():
        return MOSQUITTO is not None and shutil.which("mosquitto_sub") is not None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self, more=""):
        session = self.client("#", "-c", "-i", "recorder")
        if not (self.folder / "messages.txt").exists():  # The session must exist before anyone can publish.
            self.launch("")
            subprocess.run([*session, "-E"], check=True, timeout=PATIENCE)
            self.stop()
        self.launch(f"listener {self.port} 127.0.0.1\nallow_anonymous true\n{more}\n")
        eventually(lambda: is_listening(self.port))
        with (self.folder / "messages.txt").open("a") as out:
            self.subscriber = subprocess.Popen(session, stdout=out)

    def launch(self, listeners):
        (self.folder / "mosquitto.conf").write_text(
            f"per_listener_settings true\npersistence true\npersistence_location {self.folder}/\n"
            f"max_queued_messages 0\n{'user root' if os.geteuid() == 0 else ''}\n"
            f"listener {self.subscribers_port} 127.0.0.1\nallow_anonymous true\n{listeners}"
        )
        with (self.folder / "log.txt").open("a") as log:
            self.process = subprocess.Popen([MOSQUITTO, "-c", self.folder / "mosquitto.conf"], stderr=log)
        eventually(lambda: is_listening(self.subscribers_port))

    def stop(self):
        for process in (self.process, self.subscriber):
            if process is not None:
                process.terminate()
                process.wait()
        self.process = self.subscriber = None

    def client(self, topic, *more):
        address = ["-h", "127.0.0.1", "-p", str(self.subscribers_port)]
        return ["mosquitto_sub", *address, "-q", "1", "-t", topic, "-F", "%x %t", *more]

    @staticmethod
    def parse(text):
        pairs = (line.partition(" ") for line in text.split("\n")[:-1])
        return [(topic, bytes.fromhex(payload).decode()) for payload, _, topic in pairs]

    def messages(self):
        """Every topic and payload so far, in order of arrival."""
        return self.parse((self.folder / "messages.txt").read_text())

    def numbered(self, device=None):
        """The events and frames, as a consumer sees them once it has dropped repeats."""
        unique = {}
        for topic, payload in self.messages():
            if topic.endswith(("/events", "/frames")):
                message = json.loads(payload)
                assert unique.setdefault((message["device"], message["seq"]), message) == message
        return [message for message in unique.values() if device in (None, message["device"])]

    def retained(self, topic):
        command = self.client(topic, "-C", "1", "-W", str(PATIENCE), "--retained-only")
        found = self.parse(subprocess.run(command, capture_output=True, text=True, check=False).stdout)
        return found[0][1] if found else None
