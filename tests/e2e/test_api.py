"""Each route against the OpenAPI file, with no token, the viewer's and the admin's."""

import json
import re
from urllib.parse import urlencode

import jsonschema
import yaml
from conftest import ROOT
from running import SAMPLE, cheap_config, eventually, free_port, model, still_camera

API = yaml.safe_load((ROOT / "docs" / "openapi.yaml").read_text())
VIEWER, ADMIN = {"Authorization": "Bearer viewing"}, {"Authorization": "Bearer changing"}
YARD = {"yard": {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}}


def guarded(**tokens):
    return cheap_config(http={"listen": f"127.0.0.1:{free_port()}", **tokens})


def resolved(node):
    return (
        API["components"][node["$ref"].split("/")[2]][node["$ref"].split("/")[3]] if "$ref" in node else node
    )


def operations():
    for path, methods in API["paths"].items():
        yield from (
            (method.upper(), path, each) for method, each in methods.items() if method != "parameters"
        )


def conforming(operation, response):
    """Returns the status, once the answer is known to be one that the file describes."""
    content = resolved(operation["responses"][str(response.status)]).get("content")
    if content is None:
        assert response.body == b""
    elif schema := content[response.headers.get_content_type()].get("schema"):
        jsonschema.validate(json.loads(response.body), schema | {"components": API["components"]})
    return response.status


def test_the_file_has_every_route():
    sources = "".join(path.read_text() for path in (ROOT / "pipelines").glob("*/*routes.cpp"))
    sources += (ROOT / "pipelines" / "service" / "application.cpp").read_text()
    served = {
        path.rstrip("*")
        for path in re.findall(r'"(/[a-z][\w/]*\*?)"', sources)
        if not path.startswith("/page/")
    }
    assert served == {path.partition("{")[0] for path in API["paths"]} - {"/"}


def test_every_route_with_each_token(service):
    config = guarded(token="viewing", admin_token="changing")
    config |= {"models": {"shapes": model()}, "cameras": {"gate": still_camera(5, zones=YARD)}}
    running = service(config | {"outputs": [{"type": "clips", "directory": "clips"}]})
    [event, *_] = eventually(
        lambda: json.loads(running.get("/api/v1/events?type=enter", **VIEWER)[1])["events"]
    )
    eventually(lambda: running.get(f"/clips/{event['snapshot']}", **VIEWER)[0] == 200)
    assert set(event) <= set(API["components"]["schemas"]["Event"]["properties"])

    for method, template, operation in operations():
        if method == "POST":
            continue  # They need `serve`: see the next test.
        path = template.format(camera="gate", file=event["snapshot"])
        body = json.dumps({"zones": YARD, "fps": 4}) if method == "PUT" else None

        def status(headers, query="", call=(method, path, body, operation)):
            return conforming(call[3], running.ask(call[0], call[1] + query, call[2], **headers))

        schemes = {name for each in operation.get("security", API["security"]) for name in each}
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": "saccade_token=changing"}):
            assert status(headers) == (401 if schemes else 200), path
        for headers in (VIEWER, {"Cookie": "saccade_token=viewing"}):
            assert status(headers) == (403 if schemes == {"admin"} else 200), path
        if path.startswith("/api/"):
            assert status(ADMIN, "?qqqq=1") == 400
            error = json.loads(running.ask(method, f"{path}?qqqqqqqq=1", body, **ADMIN).body)["error"]
            listed = [resolved(each) for each in operation.get("parameters", [])]
            assert error.partition("choices are ")[2] == ", ".join(each["name"] for each in listed)
            for each in filter(lambda each: "example" in each, listed):
                assert status(ADMIN, "?" + urlencode({each["name"]: each["example"]})) == 200
        assert status(ADMIN) == (204 if method == "DELETE" else 200), path

    for path in ("/page/state", "/page/choices", "/page/picture?camera=gate", "/page/admin"):
        statuses = [running.get(path, **headers)[0] for headers in ({}, VIEWER, ADMIN)]
        assert statuses == ([401, 403, 204] if path == "/page/admin" else [401, 200, 200])


def test_the_routes_of_serve_with_each_token(service):
    config = guarded(token="viewing", admin_token="changing")
    running = service(config | {"models": {"shapes": model()}, "serve": {"model": "shapes"}})
    picture = (SAMPLE / "picture.jpg").read_bytes()
    part = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a.jpg"\r\n\r\n%s\r\n--b--\r\n'
    bodies = {
        "/api/v1/detect": ("image/jpeg", picture),
        "/v1/vision/detection": ("multipart/form-data; boundary=b", part % picture),
    }
    posts = {path: operation for method, path, operation in operations() if method == "POST"}
    assert set(posts) == set(bodies)
    for path, (kind, body) in bodies.items():
        for headers, status in (
            ({}, 401),
            ({"Authorization": "Bearer wrong"}, 401),
            (VIEWER, 200),
            (ADMIN, 200),
        ):
            response = running.ask("POST", path, body, **headers, **{"Content-Type": kind})
            assert conforming(posts[path], response) == status, path
        assert b"circle" in response.body


def test_without_an_admin_token_nothing_can_be_changed(service):
    running = service(guarded())
    for method, path, operation in operations():
        if operation.get("security") == [{"admin": []}]:
            for headers in ({}, {"Authorization": "Bearer "}, ADMIN):
                assert (
                    conforming(operation, running.ask(method, path.format(camera="gate"), **headers)) == 403
                )


def test_wrong_tokens_and_changes_have_their_rates(service):
    running = service(guarded(token="viewing", admin_token="changing"))

    def allowed_before_429(*request, **headers):
        return next(count for count in range(1000) if running.ask(*request, **headers).status == 429)

    assert 120 <= allowed_before_429("DELETE", "/api/v1/changes?qqqq=1", **ADMIN) < 200
    assert running.get("/status", **ADMIN)[0] == 200
    assert 100 <= allowed_before_429("GET", "/status", Authorization="Bearer wrong") < 200
    assert running.get("/healthz")[0] == 200
    eventually(lambda: running.get("/status", **VIEWER)[0] == 200)
