"""A past for the service to find, a scene that never rests, and questions about both."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from urllib.parse import urlencode

import scenes
from cameras import jpeg

DOOR = {"door": {"from": [0.5, 0], "to": [0.5, 1]}}


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def event_at(seconds, seq, **fields):
    usual = {"source": "gate", "type": "cross", "name": "door", "direction": "left", "label": "circle"}
    rest = {"track_id": seq, "class_id": 0, "score": 0.9, "box": [1, 2, 30, 40], "frame": 0, "pts_ms": 0}
    event = {"device": "pole7", "seq": seq, "time": stamp(seconds)} | usual | fields | rest
    return {key: value for key, value in event.items() if value is not None}


def add_past(state, events):
    """Appends to a history as its writer does, and leaves the indexing to the service's next start."""
    with closing(sqlite3.connect(state / "history.sqlite")) as database, database:
        known = {
            row[1:]: row[0]
            for row in database.execute("SELECT id, source, type, name, direction, label FROM series")
        }
        [[last]] = database.execute(
            "SELECT max(folded, (SELECT ifnull(max(id), 0) FROM events)) FROM progress"
        )
        for number, event in enumerate(events, last + 1):
            key = tuple(event.get(field, "") for field in ("source", "type", "name", "direction", "label"))
            if key not in known:
                known[key] = database.execute(
                    "INSERT INTO series VALUES (NULL, ?, ?, ?, ?, ?, '', 0)", key
                ).lastrowid
            time = round(datetime.fromisoformat(event["time"]).timestamp() * 1000)
            row = (number, known[key], time, event["type"] in ("enter", "cross"), json.dumps(event))
            database.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?)", row)


def query(running, route, **parameters):
    status, body = running.get(f"/api/v1/{route}?{urlencode(parameters)}")
    assert status == 200, body
    return body if parameters.get("format") == "csv" else json.loads(body)


def all_events(running, **parameters):
    events, cursor = [], ""
    while cursor is not None:
        page = query(running, "events", **{"limit": 1000, **parameters, "cursor": cursor})
        events, cursor = events + page["events"], page["next"]
    return events


def looped(folder, scene, fps, width=320, height=240):
    """GStreamer elements that give the scene as JPEG, for ever."""
    folder.mkdir()
    ground = scenes.background(width, height)
    for number, shapes in enumerate(scene):
        (folder / f"{number}.jpg").write_bytes(jpeg(scenes.draw(ground, shapes)))
    caps = f"image/jpeg,width={width},height={height},framerate={fps}/1"
    return f'multifilesrc location="{folder}/%d.jpg" loop=true caps="{caps}"'


def pacing_camera(folder, fps=16, decoded=True):
    """A circle that crosses the door at every fourth frame."""
    scene = [[scenes.standing("circle", x, 140, 56)] for x in (130, 130, 150, 170, 190, 190, 170, 150)]
    # The pictures have no times to keep to until a decoder gives them some.
    pace = "jpegdec ! identity sync=true" if decoded else f"identity sleep-time={10**6 // fps}"
    return {"gstreamer": f"{looped(folder, scene, fps)} ! {pace}", "lines": DOOR}
