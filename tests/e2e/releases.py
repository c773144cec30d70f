"""Records what a release offers and stores, for test_promises.py to hold every later one to.

    releases.py PROGRAM SCHEMA files/release-X.Y

The folder needs a site.yaml and a card.yaml. All else in it is written here, from the bundled sample.
"""

import http.server
import importlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from running import SAMPLE, Service, cheap_config, eventually, free_port, model, read_lines, still_camera

PICTURE = SAMPLE / "picture.jpg"
JSON_ROUTES = ("/status", "/counts", "/api/v1/events", "/api/v1/counts", "/api/v1/cameras/gate")
ROUTES = ("/", "/healthz", "/metrics", "/api/v1/changes", *JSON_ROUTES)


def output_of(program, *words, **options):
    command = [str(word) for word in (program, *words)]
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, timeout=300, check=True, **options
    ).stdout


def fields_of(value, way=""):
    """The way to each field of a JSON value."""
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, way + "[]")}
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in fields_of(item, f"{way}.{key}")} | {way}
    return {way}


def flags(program):
    commands = [[name] for name in re.findall(r"^  (\w+) ", output_of(program, "--help"), re.MULTILINE)]
    for command in ([], *commands, ["models", "list"], ["models", "pull"]):
        for names in re.findall(r"^  (-[\w,-]+)", output_of(program, *command, "--help"), re.MULTILINE):
            yield from (" ".join([*command, name]) for name in names.split(","))


def command_fields(program, scratch):
    sample = ("--json", "--model", SAMPLE / "sample.yaml", "--backend", "cpu")
    shutil.copy(PICTURE, scratch)
    (scratch / "picture.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    commands = {
        "detect": ("detect", *sample, PICTURE),
        "eval": ("eval", *sample, "--images", scratch, "--annotations", scratch),
        "inspect": ("inspect", *sample),
        "bench": ("bench", *sample, "--layers", "--seconds", 0),
        "bench --input": ("bench", *sample, "--input", SAMPLE / "clip.mp4", "--seconds", 0, "--size", 32),
        "quantize": ("quantize", *sample, "--random-weights", "--size", 32, "-o", scratch / "a.sac"),
    }
    for name, words in commands.items():
        yield from (f"{name} {field}" for field in fields_of(json.loads(output_of(program, *words))))
    yield from (f"doctor .{key}" for key in json.loads(output_of(program, "doctor", "--json")))


def service_offers(program, scratch):
    config = {
        "models": {"m": model()},
        "cameras": {
            "gate": still_camera(parks=True, zones={"all": {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}})
        },
        "outputs": [{"type": "jsonl", "path": "lines.jsonl"}],
        "http": {"listen": f"127.0.0.1:{free_port()}"},
    }
    with Service(program, scratch / "service", config) as running:
        lines = running.folder / "lines.jsonl"
        eventually(lambda: lines.exists() and '"occupancy"' in lines.read_text())
        eventually(lambda: b'"enter"' in running.get("/api/v1/counts")[1])
        yield from (f"run {field}" for field in fields_of(read_lines(lines)))
        yield from (f"GET {route}" for route in ROUTES if running.get(route)[0] == 200)
        for route in JSON_ROUTES:
            yield from (f"{route} {field}" for field in fields_of(json.loads(running.get(route)[1])))
        for name, labels in re.findall(
            r"^(\w+)(\{.*\})? ", running.get("/metrics")[1].decode(), re.MULTILINE
        ):
            yield " ".join(["metric", name, *re.findall(r"(\w+)=", labels)])


def configuration_keys(schema):
    """With each choice. test_config.py holds the parser to the schema."""
    for name, definition in {"": schema, **schema["$defs"]}.items():
        for key, field in definition.get("properties", {}).items():
            yield f"key {name}.{key}"
            yield from (
                f"key {name}.{key} {choice}" for choice in field.get("anyOf", [field])[0].get("enum", [])
            )


def ranges(schema):
    return {
        f"{name}.{key}": [rule["minimum"], rule["maximum"]]
        for name, definition in schema["$defs"].items()
        for key, field in definition.get("properties", {}).items()
        if "maximum" in (rule := field.get("anyOf", [field])[0])
    }


def interface(program, schema, scratch):
    """A line for each flag, JSON field, route, metric and configuration key."""
    return {
        *flags(program),
        *command_fields(program, scratch),
        *service_offers(program, scratch),
        *configuration_keys(schema),
    }


def python_names(package):
    """A line for each public function, member and argument. Only the package makes a Frame or a Result."""
    special = {"__call__", "__len__", "__enter__"}
    for name in package.__all__:
        item = getattr(package, name)
        members = {**inspect.get_annotations(item), **vars(item)} if inspect.isclass(item) else {"": item}
        for key, member in members.items():
            constructs = key == "__init__" and name not in ("Frame", "Result")
            if constructs or key in special or not key.startswith("_"):
                arguments = inspect.signature(member).parameters if inspect.isfunction(member) else ()
                yield from (f"{name} {key} {argument}".strip() for argument in ("", *arguments))
        yield name


def int8_results(program, folder):
    """What the stored models find, in INT8, which is the same to the bit on every backend that is exact."""

    def found(name):
        line = output_of(program, "detect", "--json", "--backend", "cpu", "--model", folder / name, PICTURE)
        return json.loads(line)["detections"]

    return {name: found(name) for name in ("sample.sac", "sample-xnor.sac", "card.yaml")}


@contextmanager
def receiver(status):
    """A webhook on loopback that gives one answer. Yields its address and the bodies that it has had."""
    bodies = []

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/events", bodies
        finally:
            server.shutdown()


def run_site(program, folder, status):
    """Runs site.yaml on the sample clip, and returns what its webhook was sent."""
    with receiver(status) as (url, bodies):
        variables = {"HOOK": url, "CLIP": str(SAMPLE / "clip.mp4")}
        output_of(program, "run", "site.yaml", cwd=folder, env=os.environ | variables)
    return bodies


def record_a_change(program, folder):
    """Adds the zone `porch` to the camera `gate`, as the page would."""
    config = cheap_config(http={"listen": f"127.0.0.1:{free_port()}", "admin_token": "admin"})
    keys = json.dumps({"zones": {"porch": {"polygon": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}}})
    with tempfile.TemporaryDirectory() as scratch, Service(program, Path(scratch), config) as running:
        assert running.ask("PUT", "/api/v1/cameras/gate", keys, Authorization="Bearer admin").status == 200
        (folder / "state").mkdir()
        shutil.copyfile(running.state / "changes.json", folder / "state/changes.json")


def record(program, schema, folder):
    for name in ("sample", "sample-xnor"):
        files = ("--model", SAMPLE / f"{name}.yaml", "-o", folder / f"{name}.sac")
        output_of(program, "quantize", *files, "--calibration", SAMPLE / "clip.mp4", "--backend", "cpu")
    record_a_change(program, folder)
    run_site(program, folder, 503)  # so that the events stay in the outbox
    (folder / "int8.json").write_text(json.dumps(int8_results(program, folder)) + "\n")
    (folder / "ranges.json").write_text(json.dumps(ranges(schema)) + "\n")
    sys.path.insert(0, str(program.parent / "python"))
    names = set(python_names(importlib.import_module("saccade")))
    (folder / "python.txt").write_text("\n".join(sorted(names)) + "\n")
    with tempfile.TemporaryDirectory() as scratch:
        (folder / "interface.txt").write_text(
            "\n".join(sorted(interface(program, schema, Path(scratch)))) + "\n"
        )


if __name__ == "__main__":
    record(
        Path(sys.argv[1]).resolve(), json.loads(Path(sys.argv[2]).read_text()), Path(sys.argv[3]).resolve()
    )
