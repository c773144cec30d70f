"""`saccade check`, and that the parser, the schema, the examples and the manual agree."""

import copy
import json
import os
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from running import SAMPLE, model

ROOT = Path(__file__).resolve().parents[2]
SCHEMA = json.loads((ROOT / "configs" / "saccade.schema.json").read_text())
TRIANGLE = [[0, 0], [1, 0], [1, 1]]
HEAD = f"models:\n  shapes: {{path: '{SAMPLE}/sample.yaml', backend: cpu, size: 32x32}}\n"
CAMERA = "cameras:\n  gate:\n    uri: rtsp://127.0.0.1:9/a\n"

# One of each kind of map, and the way to each.
WHOLE = {
    "models": {"m": model(size="32x32")},
    "cameras": {
        "c": {
            "uri": "rtsp://127.0.0.1:9/a",
            "then": {"t": {"model": "m"}},
            "filters": {"circle": {}},
            "tracker": {},
            "zones": {"z": {"polygon": TRIANGLE}},
            "lines": {"l": {"from": [0, 0], "to": [1, 1], "names": {"left": "in"}}},
            "masks": [{"polygon": TRIANGLE}],
        }
    },
    "outputs": [
        {"type": "jsonl", "only": {"names": ["z"]}},
        {"type": "mqtt", "url": "mqtt://127.0.0.1:9"},
        {"type": "webhook", "url": "http://127.0.0.1:9"},
        {"type": "clips", "directory": "clips"},
        {"type": "csv", "path": "events.csv"},
    ],
    "history": {},
    "http": {},
    "serve": {"model": "m"},
}
PLACES = {
    "": (),
    "model": ("models", "m"),
    "camera": ("cameras", "c"),
    "secondModel": ("cameras", "c", "then", "t"),
    "filter": ("cameras", "c", "filters", "circle"),
    "tracker": ("cameras", "c", "tracker"),
    "zone": ("cameras", "c", "zones", "z"),
    "line": ("cameras", "c", "lines", "l"),
    "sides": ("cameras", "c", "lines", "l", "names"),
    "mask": ("cameras", "c", "masks", 0),
    "jsonl": ("outputs", 0),
    "only": ("outputs", 0, "only"),
    "mqtt": ("outputs", 1),
    "webhook": ("outputs", 2),
    "clips": ("outputs", 3),
    "csv": ("outputs", 4),
    "history": ("history",),
    "http": ("http",),
    "serve": ("serve",),
}


@pytest.fixture
def check(saccade, tmp_path):
    """Returns the mistakes as {key: (line, message)}."""

    def run(text, status=2, **env):
        text = yaml.safe_dump(text) if isinstance(text, dict) else text
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        result = saccade("check", tmp_path / "c.yaml", status=status, env={**os.environ, **env})
        run.stderr = result.stderr
        found = re.findall(r"c\.yaml:(\d+): (?:([^ :]+): )?(.*)", result.stderr)
        return {key: (int(line), message) for line, key, message in found}

    return run


def definition(name):
    return SCHEMA["$defs"][name] if name else SCHEMA


def with_keys(values_of):
    """WHOLE, with `values_of(definition)` added to each map; and the key of each addition in messages."""
    config, keys = copy.deepcopy(WHOLE), {}
    for name, way in PLACES.items():
        place = config
        for step in way:
            place = place[step]
        for key, value in values_of(definition(name)).items():
            place[key] = value
            steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in (*way, key))
            keys["".join(steps)[1:]] = (name, key)
    return config, keys


def rule_of(field):
    return field.get("anyOf", [field])[0]


def choices(message):
    return message.partition("the choices are ")[2].split(", ")


def test_the_parser_and_the_schema_have_the_same_keys(check):
    assert set(PLACES) == {""} | {name for name, rule in SCHEMA["$defs"].items() if "properties" in rule}
    jsonschema.validate(WHOLE, SCHEMA)
    check(WHOLE, status=0)
    config, keys = with_keys(lambda _: {"qqqqqqqq": 1})
    mistakes = check(config)
    assert set(mistakes) == set(keys)
    for key, (name, _) in keys.items():
        assert set(choices(mistakes[key][1])) == set(definition(name)["properties"]), key


def test_the_parser_and_the_schema_have_the_same_choices(check):
    config, keys = with_keys(
        lambda rule: {
            key: "qqqqqqqq" for key, field in rule["properties"].items() if "enum" in rule_of(field)
        }
    )
    mistakes = check(config)
    assert set(mistakes) == set(keys) and keys
    for key, (name, field) in keys.items():
        allowed = rule_of(definition(name)["properties"][field])["enum"]
        assert choices(mistakes[key][1]) == [str(value) for value in allowed]


def test_the_parser_and_the_schema_have_the_same_ranges(check):
    config, keys = with_keys(
        lambda rule: {key: -1 for key, field in rule["properties"].items() if "maximum" in rule_of(field)}
    )
    mistakes = check(config)
    assert set(mistakes) == set(keys) and keys
    for key, (name, field) in keys.items():
        rule = rule_of(definition(name)["properties"][field])
        assert f"from {rule['minimum']} to {rule['maximum']}," in mistakes[key][1]


def test_the_registry_and_the_schema_have_the_same_outputs(check):
    registered = choices(check(WHOLE | {"outputs": [{"type": "qqqqqqqq"}]})["outputs[0].type"][1])
    listed = SCHEMA["properties"]["outputs"]["items"]["oneOf"]
    assert [each["$ref"] for each in listed] == [f"#/$defs/{name}" for name in registered]
    assert [definition(name)["properties"]["type"]["const"] for name in registered] == registered


def test_the_manual_has_every_key():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    assert [
        key for name in PLACES for key in definition(name)["properties"] if f"`{key}`" not in manual
    ] == []


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "configs").glob("*.yaml")))
def test_an_example_is_valid(check, name):
    text = (ROOT / "configs" / name).read_text()
    jsonschema.validate(yaml.safe_load(text), SCHEMA)
    if "../models/sample" in text:
        check(text.replace("../models/sample", str(SAMPLE)), status=0)
        return
    # The sample stands in for the catalogue's model, which would have to be downloaded.
    assert "path: yolo-fastest-xl" in text
    text = text.replace("path: yolo-fastest-xl", f"path: '{SAMPLE}/sample.yaml'")
    text = re.sub(r"classes: \[.*?\]", "classes: [circle]", text)
    check(text, status=0, CAMERA_PASSWORD="a", MQTT_PASSWORD="b", HTTP_TOKEN="c", VIDEOS=str(SAMPLE))


def test_every_mistake_is_reported_at_once(check):
    mistakes = check(f"""\
models:
  shapes:
    path: '{SAMPLE}/sample.yaml'
    classes: [circle, sqare]
  other: {{path: missing.onnx}}
cameras:
  gate:
    url: rtsp://127.0.0.1:9/a
    model: shape
    fps: fast
    fps: 3
    password: ${{SACCADE_NO_SUCH_VARIABLE}}
  yard:
    uri: missing.mp4
    model: shapes
    zones:
      a: {{polygon: [[0, 0], [1, 1]], dwell: 10 parsecs, classes: [cirle]}}
      b: {{polygon: [[0, 0], [640, 0], [1, 1]]}}
    lines:
      c: {{from: [0, 0], to: [0, 0]}}
outputs:
  - {{type: mqtt, url: "mqtt://127.0.0.1:9", topic: "a/#"}}
  - {{type: jsonl, max_size: big}}
  - {{type: mqt}}
http: {{listen: "0.0.0.0:8640"}}
""")
    expected = {
        "models.shapes.classes[1]": (4, "did you mean 'square'?"),
        "models.other.path": (5, "missing.onnx"),
        "cameras.gate.url": (8, "did you mean 'uri'?"),
        "cameras.gate.model": (9, "did you mean 'shapes'?"),
        "cameras.gate.fps": (11, "duplicate key; the first is on line 10"),
        "cameras.gate.password": (12, "${SACCADE_NO_SUCH_VARIABLE} is not set"),
        "cameras.yard.uri": (14, "missing.mp4"),
        "cameras.yard.zones.a.polygon": (17, "three points"),
        "cameras.yard.zones.a.dwell": (17, "a duration"),
        "cameras.yard.zones.a.classes[0]": (17, "did you mean 'circle'?"),
        "cameras.yard.zones.b.polygon[1][0]": (18, "from 0 to 1"),
        "cameras.yard.lines.c": (20, "the same point"),
        "outputs[0].topic": (22, "#"),
        "outputs[1].max_size": (23, "a size"),
        "outputs[2].type": (24, "did you mean 'mqtt'?"),
        "http.listen": (25, "needs a 'token'"),
    }
    assert set(mistakes) == set(expected)
    for key, (line, words) in expected.items():
        assert mistakes[key][0] == line and words in mistakes[key][1], key
    assert "c.yaml:10: cameras.gate.fps: expected a number" in check.stderr


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("# caf\xe9\n---\n" + text.replace("/a\n", "/a\t# a comment\n\n").rstrip()).encode(
            "latin-1"
        ),
    ],
    ids=["windows", "utf-16", "comments"],
)
def test_files_as_people_save_them(check, save):
    check(save(HEAD + CAMERA), status=0)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "'models' is missing"),
        ("- a\n", "expected a map"),
        ("<html><body>Not found</body></html>", "expected a map"),
        (b"\x00\x01\x02", "binary"),
        (HEAD + "cameras:\n\tgate: {uri: a}\n", "not tabs"),
        (HEAD + "cameras: {gate: {uri: ${URI}}}\n", "in quotes"),
        ("version:\xa01\n" + HEAD + CAMERA, "no-break space"),
        (HEAD + "cameras:\n", "needs one entry"),
        (HEAD + CAMERA + "---\nhttp: {}\n", "second YAML document"),
        (HEAD + CAMERA + "version: 2\n", "only version"),
        (HEAD + CAMERA + "    masks: [[[0, 0], [1, 1], [1, 0], [0, 1]]]\n", "crosses itself"),
        (HEAD + CAMERA + "    gstreamer: videotestsrc\n", "not both"),
        (HEAD + CAMERA + "outputs: [{type: jsonl}, {type: jsonl, path: '-'}]\n", "to standard output"),
        ("a: " + "[" * 100_000, "nested"),
        ("a: &a [*a]\n", "nested"),
        ("a: &a {<<: *a}\n", "nested"),
        ((HEAD + CAMERA.replace("gate", "café")).encode("latin-1"), "UTF-8"),
        (BOMB, "limit"),
        ("#" * 2_000_000, "limit"),
        (HEAD + "cameras:\n" + "".join(f"  c{i}: {{uri: a}}\n" for i in range(257)), "limit is 256"),
    ],
    ids=range(20),
)
def test_a_broken_file_is_refused(check, text, words):
    check(text)
    assert "c.yaml" in check.stderr and words in check.stderr


def test_secrets_stay_out_of_messages(check):
    text = HEAD + (
        "cameras:\n  a: {uri: 'bogus://me:hunter2@host/', fps: '${SECRET}'}\n  b: 'rtsp://me:hunter2@host/'\n"
        "outputs:\n  - {type: mqtt, url: 'mqt://me:hunter2@host', send: '${SECRET}'}\n"
    )
    assert len(check(text, SECRET="hunter2")) == 5
    assert "hunter2" not in check.stderr


def test_check_leaves_no_trace(check, tmp_path):
    check(WHOLE, status=0)
    assert [path.name for path in tmp_path.iterdir()] == ["c.yaml"]


def test_an_age_without_a_unit_does_not_delete_in_silence(check):
    assert "with its unit" in check(HEAD + CAMERA + "history: {max_age: 90}\n")["history.max_age"][1]
    clips = HEAD + CAMERA + "outputs: [{type: clips, directory: clips, max_age: %s}]\n"
    check(clips % "14", status=0)
    assert "outputs[0].max_age has no unit" in check.stderr
    check(clips % "14d", status=0)
    assert "max_age" not in check.stderr


@pytest.mark.parametrize("path", ["v.mp4", "link", "c.yaml", "names.txt"])
def test_an_output_may_not_write_to_an_input(check, tmp_path, path):
    (tmp_path / "v.mp4").write_bytes((SAMPLE / "clip.mp4").read_bytes())
    (tmp_path / "link").symlink_to("v.mp4")
    (tmp_path / "names.txt").write_text("a\nb\nc\n")
    config = {
        "models": {"m": model(size="32x32", labels="names.txt")},
        "cameras": {"c": {"uri": "v.mp4"}},
        "outputs": [{"type": "jsonl", "path": path}],
    }
    assert "inputs" in check(config)["outputs[0].path"][1]
