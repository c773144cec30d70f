"""The manual's first page, followed as it is written."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_first_configuration_gives_a_crossing(saccade, tmp_path):
    page = (ROOT / "docs/getting-started.md").read_text()
    (tmp_path / "site.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    (tmp_path / "models").symlink_to(ROOT / "models")
    saccade("check", "site.yaml", cwd=tmp_path)
    saccade("run", "site.yaml", cwd=tmp_path)
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert {"appear", "cross", "disappear"} <= {event["type"] for event in events}
