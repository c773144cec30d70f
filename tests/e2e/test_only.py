"""The key `only`, which limits what an output is given."""

import json

from running import SAMPLE, model, read_lines

LINES = {"door": {"from": [0.5, 0], "to": [0.5, 1]}, "hall": {"from": [0.3, 0], "to": [0.3, 1]}}


def config_for(*outputs):
    camera = {"uri": str(SAMPLE / "clip.mp4"), "lines": LINES, "fps": 5}
    return {"models": {"shapes": model()}, "cameras": {"a": camera, "b": camera}, "outputs": list(outputs)}


def test_each_output_gets_its_own_share(saccade, receiver, tmp_path):
    narrow = {"cameras": ["b"], "types": ["cross"], "classes": ["circle"], "names": ["door"]}
    config = config_for(
        {"type": "jsonl", "path": "all", "send": "events"},
        {"type": "webhook", "url": receiver.url, "only": narrow},
        {"type": "jsonl", "path": "crossings", "only": {"types": "cross"}},
        {"type": "jsonl", "path": "squares", "only": {"cameras": "a", "classes": "square"}},
        {"type": "clips", "directory": "clips", "only": narrow},
    )
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    saccade("run", tmp_path / "c.yaml")

    crossings = [event for event in read_lines(tmp_path / "all") if event["type"] == "cross"]
    [wanted] = [e for e in crossings if (e["source"], e["label"], e["name"]) == ("b", "circle", "door")]
    assert len(crossings) == 8 and receiver.accepted() == [wanted["seq"]]
    lines = read_lines(tmp_path / "crossings")
    assert all(line["events"] for line in lines)
    assert sorted(event["seq"] for line in lines for event in line["events"]) == [e["seq"] for e in crossings]
    lines = read_lines(tmp_path / "squares")
    assert len(lines) == 25 and {line["source"] for line in lines} == {"a"}
    assert {each["label"] for line in lines for each in line["detections"] + line["events"]} == {"square"}
    assert {path.name for path in (tmp_path / "clips").iterdir()} == {wanted["clip"], wanted["snapshot"]}


def test_a_name_that_matches_nothing_is_a_mistake(saccade, tmp_path):
    config = config_for(
        {"type": "jsonl", "only": {"cameras": ["c"], "classes": ["cirle"], "names": ["dor"], "types": []}}
    )
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    errors = saccade("check", tmp_path / "c.yaml", status=2).stderr
    for words in ("no camera is named 'c'", "mean 'circle'", "mean 'door'", "types: needs one entry"):
        assert words in errors
