"""The command line, cards, the configuration and its schema take the same model options and values."""

import json
import re

import jsonschema
import pytest
import yaml
from conftest import ROOT
from running import SAMPLE

SCHEMA = json.loads((ROOT / "configs" / "saccade.schema.json").read_text())
KEYS = SCHEMA["$defs"]["model"]["properties"]
RULES = {key: field.get("anyOf", [field])[0] for key, field in KEYS.items()}

ALLOWED = [("size", 64), ("size", "64 X 32"), ("mean", "1, 2, 3"), ("scale", "1/255"), ("labels", "coco")]
REFUSED = [("size", "64x"), ("size", "0x32"), ("size", "16385x1"), ("mean", "1,2"), ("scale", 0)]
for key, rule in RULES.items():
    if "maximum" in rule:
        ALLOWED += [(key, rule["minimum"]), (key, rule["maximum"])]
        REFUSED += [(key, rule["minimum"] - 1), (key, rule["maximum"] + 1)]
    if rule.get("type") == "integer":
        REFUSED.append((key, rule["minimum"] + 0.5))
    if "enum" in rule:
        ALLOWED += [(key, name) for name in rule["enum"]]
        REFUSED.append((key, "other"))


def configuration(**keys):
    return {"models": {"m": {"path": "absent.onnx", **keys}}, "cameras": {"c": {"uri": str(SAMPLE)}}}


def objections(saccade, folder, key, value):
    """Whether the flag, the card and the configuration object to it. None has a model to go on to."""
    (folder / "card.yaml").write_text(yaml.safe_dump({"path": "absent.onnx", key: value}))
    (folder / "c.yaml").write_text(yaml.safe_dump(configuration(**{key: value})))
    return [
        f"{key} should be" in saccade("inspect", "-m", "absent.onnx", f"--{key}={value}", status=2).stderr,
        f"{key} should be" in saccade("inspect", "-m", folder / "card.yaml", status=2).stderr,
        f"models.m.{key}:" in saccade("check", folder / "c.yaml", status=2).stderr,
    ]


def test_they_have_the_same_names(saccade, tmp_path):
    listed = saccade("detect", "--help").stdout.partition("Model options")[2]
    flags = set(re.findall(r"^  (?:-m,)?--([a-z-]+)", listed, re.MULTILINE))
    assert flags - {"model"} == set(KEYS) - {"path", "calibration"}
    (tmp_path / "card.yaml").write_text("other: 1")
    keys = saccade("inspect", "-m", tmp_path / "card.yaml", status=2).stderr.partition("Its keys are: ")[2]
    assert set(keys.strip().split(", ")) >= set(KEYS) - {"calibration"}


def test_all_allow_what_the_schema_allows(saccade, tmp_path):
    for key, value in ALLOWED:
        jsonschema.validate(configuration(**{key: value}), SCHEMA)
        assert objections(saccade, tmp_path, key, value) == [False] * 3, (key, value)


def test_all_refuse_the_rest(saccade, tmp_path):
    for key, value in REFUSED:
        assert objections(saccade, tmp_path, key, value) == [True] * 3, (key, value)


@pytest.mark.parametrize("labels", ["coco", "voc"])
def test_built_in_labels_are_no_path_in_a_configuration(saccade, tmp_path, labels):
    config = configuration(path=str(SAMPLE / "sample.yaml"), labels=labels)
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    assert re.search(f": {labels} has .0 labels", saccade("check", tmp_path / "c.yaml", status=2).stderr)
