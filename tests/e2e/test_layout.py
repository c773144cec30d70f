"""scripts/check_layout.py must fail on the faults that it exists to find."""

import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check_layout.py"


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    result = subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True, check=False)
    return result.returncode, result.stdout.splitlines()


def test_an_include_that_points_down_passes(tmp_path):
    assert check(tmp_path, {"runtime/graph/a.h": '#include "hal/program/b.h"\n'}) == (0, [])


def test_an_include_that_points_up_fails(tmp_path):
    status, faults = check(tmp_path, {"hal/program/b.h": '#include "runtime/graph/a.h"\n'})
    assert status == 1
    assert faults == ["hal/program/b.h: includes runtime/graph/a.h, which is not below hal/program/"]


def test_a_cycle_between_folders_of_one_layer_fails(tmp_path):
    cycle = {
        "hal/device/a.h": '#include "hal/frames/b.h"\n',
        "hal/frames/b.h": '#include "hal/lower/c.h"\n',
        "hal/lower/c.h": '#include "hal/device/a.h"\n',
    }
    status, faults = check(tmp_path, cycle)
    assert status == 1
    assert [fault.partition(":")[0] for fault in faults] == ["hal/device/a.h", "hal/frames/b.h"]


def test_a_folder_that_is_not_listed_fails(tmp_path):
    status, faults = check(tmp_path, {"hal/elsewhere/a.h": ""})
    assert status == 1
    assert "hal/elsewhere/ is not among the folders" in faults[0]


def test_a_new_backend_needs_no_row_and_is_held_to_the_rules(tmp_path):
    files = {
        "hal/backends/npu/a.h": '#include "hal/backends/host/b.h"\nnamespace saccade::hal::npu {\n}\n',
        "hal/backends/registry.cpp": '#include "hal/backends/npu/a.h"\n',
    }
    assert check(tmp_path, files) == (0, [])
    wrong = '#include "hal/harness/c.h"\nnamespace saccade::hal::cpu {\n}\n'
    assert check(tmp_path, {"hal/backends/npu/a.h": wrong}) == (
        1,
        [
            "hal/backends/npu/a.h: includes hal/harness/c.h, which is not below hal/backends/npu/",
            "hal/backends/npu/a.h: is in namespace saccade::hal::cpu, and its folder's is saccade::hal::npu",
        ],
    )


def test_another_folders_namespace_fails(tmp_path):
    status, faults = check(tmp_path, {"hal/lower/a.h": "namespace saccade::hal::cpu {\n}\n"})
    assert status == 1
    assert faults == [
        "hal/lower/a.h: is in namespace saccade::hal::cpu, and its folder's is saccade::hal::lower"
    ]
