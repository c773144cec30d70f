"""Runs the built doctest suites and pytest, and adds up their outcomes. scripts/test calls it."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("SACCADE_BUILD", "build")
END_TO_END = ROOT / "tests" / "e2e"
SUITE_SECONDS = 1800

Outcomes = list[tuple[str, str]]  # PASSED, FAILED or SKIPPED, and the test's name


def built_suites() -> dict[str, list[str]]:
    listing = subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=BUILD)
    return {test["name"]: test["command"] for test in json.loads(listing)["tests"]}


def run_suite(name: str, command: list[str]) -> Outcomes:
    start = time.monotonic()
    result = subprocess.run(
        ["timeout", str(SUITE_SECONDS), *command],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    lines = (line.partition(" ") for line in result.stdout.splitlines())
    outcomes = [
        (word, f"{name}: {case}") for word, _, case in lines if word in ("PASSED", "FAILED", "SKIPPED")
    ]
    if result.returncode != 0:
        print(result.stdout)
    print(f"{name}: {summary(outcomes)} in {time.monotonic() - start:.1f} s", flush=True)
    return with_exit_status(outcomes, name, result.returncode)


def run_pytest(files: list[str], everything: bool) -> Outcomes:
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        selection = [] if everything else ["-m", "not slow"]
        command = [sys.executable, "-m", "pytest", "-q", "--durations=5", f"--junitxml={report}", *selection]
        command += [str(END_TO_END / name) for name in files]
        environment = {"SACCADE_PROGRAM": str(BUILD / "saccade"), **os.environ}
        status = subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
            name = f"{case.get('classname', '').rpartition('.')[2]}: {case.get('name')}"
            skipped = case.find("skipped")
            if case.find("failure") is not None or case.find("error") is not None:
                outcomes.append(("FAILED", name))
            elif skipped is not None:
                outcomes.append(("SKIPPED", f"{name} ({skipped.get('message')})"))
            else:
                outcomes.append(("PASSED", name))
    return with_exit_status(outcomes, "pytest", status)


def with_exit_status(outcomes: Outcomes, name: str, status: int) -> Outcomes:
    """A runner that crashed is a failure, even though it reported none."""
    if status != 0 and all(word != "FAILED" for word, _ in outcomes):
        return [*outcomes, ("FAILED", f"{name}: ended with status {status}")]
    return outcomes


def failing_other_skips(outcomes: Outcomes, expected: Path) -> Outcomes:
    patterns = [line for line in expected.read_text().splitlines() if line and not line.startswith("#")]
    return [
        ("FAILED", f"{name}: it was skipped, and {expected} does not expect that")
        if word == "SKIPPED" and not any(re.search(pattern, name) for pattern in patterns)
        else (word, name)
        for word, name in outcomes
    ]


def summary(outcomes: Outcomes) -> str:
    words = [word for word, _ in outcomes]
    return ", ".join(f"{words.count(word)} {word.lower()}" for word in ("PASSED", "FAILED", "SKIPPED"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="add the tests that take minutes")
    parser.add_argument(
        "--expected-skips",
        type=Path,
        default=os.environ.get("SACCADE_EXPECTED_SKIPS") or None,
        help="a file of regular expressions; a skip that matches none is a failure",
    )
    parser.add_argument("only", nargs="*", help="doctest suites, such as hal, and files of tests/e2e")
    arguments = parser.parse_args()

    suites = built_suites()
    files = [name for name in arguments.only if name not in suites]
    outcomes = []
    for name in arguments.only or suites:
        if name in suites:
            outcomes += run_suite(name, suites[name])
    if files or not arguments.only:
        outcomes += run_pytest(files, arguments.all)
    if arguments.expected_skips:
        outcomes = failing_other_skips(outcomes, arguments.expected_skips)
    for word, name in sorted(outcomes, key=lambda outcome: outcome[0], reverse=True):
        if word != "PASSED":
            print(word, name)
    if not arguments.all:
        print("The tests marked slow were left out: scripts/test --all runs them.")
    print(summary(outcomes))
    return int(any(word == "FAILED" for word, _ in outcomes))


if __name__ == "__main__":
    sys.exit(main())
