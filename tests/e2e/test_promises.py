"""What a release offered keeps working, and what it stored opens whole. releases.py wrote each one's files.

A failure here is never mended by changing those files. tests/packaging/check-library tries the C++ interface.
"""

import json
import shutil
from pathlib import Path

import pytest
import releases
import yaml
from conftest import ROOT
from running import blank_camera, free_port, read_lines

SCHEMA = json.loads((ROOT / "configs" / "saccade.schema.json").read_text())
RELEASES = sorted((Path(__file__).parent / "files").glob("release-*"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path):
    """A copy of what it wrote."""
    return Path(shutil.copytree(request.param, tmp_path / "site"))


def test_its_flags_fields_routes_metrics_and_keys_remain(program, release, tmp_path):
    offered = set((release / "interface.txt").read_text().splitlines())
    assert sorted(offered - releases.interface(program, SCHEMA, tmp_path)) == []


def test_no_range_has_narrowed(release):
    now = releases.ranges(SCHEMA)
    for key, (least, most) in json.loads((release / "ranges.json").read_text()).items():
        assert now[key][0] <= least and now[key][1] >= most, key


def test_its_models_and_cards_find_the_same_to_the_last_digit(program, release):
    now = releases.int8_results(program, release)
    for name, detections in json.loads((release / "int8.json").read_text()).items():
        assert detections
        pairs = zip(detections, now[name], strict=True)
        assert [{key: new[key] for key in old} for old, new in pairs] == detections, name


def test_its_service_goes_on_where_it_stopped(program, release):
    waiting = read_lines(release / "events.jsonl")
    clips = {path: path.read_bytes() for path in (release / "clips").iterdir()}
    received = releases.run_site(program, release, 204)

    assert waiting and received[: len(waiting)] == waiting
    fresh = received[len(waiting) :]
    assert fresh[0]["seq"] > waiting[-1]["seq"]
    assert releases.fields_of(waiting) <= releases.fields_of(fresh)
    assert {event.get("name") for event in waiting} == {event.get("name") for event in fresh}
    assert read_lines(release / "events.jsonl") == received
    totals = [[event["total"] for event in events if event["type"] == "cross"] for events in (waiting, fresh)]
    assert totals == [[1, 1], [2, 2]]
    assert clips and all(path.read_bytes() == content for path, content in clips.items())


def serve(service, release, **more):
    config = yaml.safe_load((release / "site.yaml").read_text())
    config["cameras"] = {"gate": blank_camera()}
    config["outputs"] = [{"type": "clips", "directory": "clips"}]
    config["http"] = {"listen": f"127.0.0.1:{free_port()}"}
    return service(config | more, release)


def test_its_clips_are_known_by_their_names(service, release):
    """The service serves only the clips that it wrote."""
    running = serve(service, release)
    clips = list((release / "clips").iterdir())
    assert {path.suffix for path in clips} == {".mp4", ".jpg"}
    for path in clips:
        assert running.get(f"/clips/{path.name}") == (200, path.read_bytes())


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name, indirect=True)
def test_its_history_has_every_event(service, release):
    """The first release kept none."""
    running = serve(service, release, history={"max_age": "3650 days"})
    events = json.loads(running.get("/api/v1/events")[1])["events"]
    assert sorted(events, key=lambda event: event["seq"]) == read_lines(release / "events.jsonl")
