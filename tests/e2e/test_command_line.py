"""What all commands share: the parsing of their words, and the help, manual and completion."""

import json
import os
import re
import subprocess

from running import SAMPLE

ROOT = SAMPLE.parents[1]


def commands_of(saccade):
    return re.findall(r"^  (\w+) ", saccade("--help").stdout, re.MULTILINE)


def test_help_is_a_command_too(saccade):
    assert saccade("help", "models", "pull").stdout == saccade("models", "pull", "--help").stdout
    assert saccade(status=2).stdout == saccade("--help").stdout


def test_a_mistyped_command_is_named_wherever_it_stands(saccade):
    for before in ("-v", "help"):
        assert "did you mean 'detect'" in saccade(before, "detekt", status=2).stderr


def test_leading_zeros_do_not_make_a_number_octal(saccade, sample):
    options = ("--frames", "010", "--batch", "08", "--size", "64x64", "--json")
    assert len(saccade("detect", "--model", sample, SAMPLE / "clip.mp4", *options).stdout.splitlines()) == 10


def test_an_unknown_value_of_a_variable_is_named(saccade, sample):
    for name, status in (("SACCADE_DECODE", 2), ("SACCADE_LOG", 0)):
        command = ("detect", "--model", sample, SAMPLE / "picture.jpg")
        result = saccade(*command, env={**os.environ, name: "sofware"}, status=status)
        assert result.stderr.count(f"{name} is 'sofware', but should be") == 1


def test_a_missing_camera_is_said_once(saccade, sample):
    path = "/dev/video-absent"
    result = saccade("-q", "detect", "--model", sample, "--backend", "cpu", path, status=2)
    assert result.stderr == f"error: {path} does not exist: check that the camera is plugged in\n"


def test_infer_takes_no_stray_word_for_a_tensor(saccade, sample, tmp_path):
    result = saccade("infer", "--model", sample, "--input", "a.npy", "b.npy", "-o", tmp_path, status=2)
    assert "b.npy" in result.stderr


def test_the_manual_has_every_command_and_model_option(saccade):
    page, manual = (ROOT / "docs/cli.md").read_text(), (ROOT / "cli/saccade.1").read_text()
    commands = commands_of(saccade)
    options = re.findall(r"--([a-z-]+)", saccade("detect", "--help").stdout.partition("Model options")[2])
    assert "detect" in commands and "resize" in options
    assert [name for name in commands + options if f"`{name}`" not in page] == []
    assert [name for name in commands if f'"{name} ' not in manual] == []


def test_completion_offers_what_help_does(saccade, program):
    def offers(*words):
        script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _saccade; echo "${COMPREPLY[@]}"'
        command = ["bash", "-c", script, ROOT / "cli/completion.bash", program, *words]
        return subprocess.check_output(command, text=True).split()

    assert offers("") == commands_of(saccade)
    assert offers("models", "p") == ["pull"]
    assert offers("detect", "a.jpg", "--fr") == ["--frames"]
    schema = json.loads((ROOT / "configs/saccade.schema.json").read_text())
    for key, field in schema["$defs"]["model"]["properties"].items():
        assert offers("detect", f"--{key}", "") == field.get("anyOf", [{}])[0].get("enum", [])
