"""What goes wrong round a service: a webhook's other end, a disk of its own, and a clock that is set."""

import http.server
import json
import os
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest


class Receiver(http.server.ThreadingHTTPServer):
    """It gives the statuses in `answers`, and then what `judge` makes of each message."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.answers, self.requests, self.times, self.headers = [], [], [], {}
        self.judge = lambda message: 204
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # The service was killed in the middle of a request.

    def accepted(self, field="seq"):
        return [message[field] for status, _, _, message in self.requests if status == 204]

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            server = self.server
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.answers.pop(0) if server.answers else server.judge(message)
            server.times.append(time.monotonic())
            server.requests.append((status, self.path, self.headers, message))
            self.send_response(status)
            for name, value in {"Content-Length": "0", **server.headers}.items():
                self.send_header(name, value)
            self.end_headers()

        def log_message(self, *_):
            pass


class Mounts:
    """A mount namespace that outlasts the services in it."""

    def __init__(self):
        if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
            pytest.skip("mount namespaces are not allowed here")
        command = ["unshare", "-rm", "sh", "-c", "echo && exec cat"]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.holder.stdout.readline()
        self.wrapper = ["nsenter", "--preserve-credentials", "-U", "-m", "-t", str(self.holder.pid)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.holder.communicate()

    def mount(self, *words):
        subprocess.run([*self.wrapper, "mount", *map(str, words)], check=True)

    def unmount(self, folder):
        subprocess.run([*self.wrapper, "umount", "--lazy", folder], check=True)

    def disk(self, folder, size):
        """Mounts a new disk, and returns the way to it from outside."""
        folder.mkdir()
        self.mount("-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder)
        return Path(f"/proc/{self.holder.pid}/root{folder}")


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass


@contextmanager
def hung(running, calls, *paths):
    """Meanwhile, the service's system calls of these names on these paths do not return."""
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    command = ["strace", "-f", "-o", os.devnull, "-e", f"inject={calls}:delay_enter=600000000"]
    command += [word for path in paths for word in ("-P", path)]
    with subprocess.Popen([*command, "-p", str(running.process.pid)], stderr=subprocess.PIPE) as tracer:
        try:
            if not any(b"attached" in line for line in tracer.stderr):
                pytest.skip("ptrace is not allowed here")
            yield
        finally:
            tracer.kill()


class Clock:
    """The wall clock of a service that is started with `env`. Steady clocks and files' times stay true."""

    def __init__(self, folder):
        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
        if library is None:
            pytest.skip("libfaketime is not installed")
        self.path = folder / "clock.txt"
        self.env = {
            "LD_PRELOAD": str(library),
            "FAKETIME_TIMESTAMP_FILE": str(self.path),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
            "TZ": "UTC",
        }
        self.set(time.time())

    def set(self, seconds):
        self.path.with_suffix(".new").write_text(f"{round(seconds - time.time()):+}")
        self.path.with_suffix(".new").replace(self.path)


def is_sanitized(program):
    """AddressSanitizer does not work under libfaketime, ptrace or a limit on address space."""
    return b"__asan_init" in program.read_bytes()


def alarms(status):
    return [line.partition(":")[0] for line in status["alarms"]]


def account(status, name):
    return next(each for each in status["accounts"] if each["name"] == name)
