"""protoc, which knows nothing of saccade, reads and writes a .sac file by sac.proto."""

import shutil
import struct
import subprocess
import zlib

import pytest
from conftest import ROOT
from running import SAMPLE

pytestmark = pytest.mark.skipif(not shutil.which("protoc"), reason="protoc is not installed")


def protoc(verb, content):
    command = ["protoc", f"--{verb}=saccade.Record", "sac.proto"]
    return subprocess.check_output(command, input=content, cwd=ROOT / "runtime/formats/sac")


def file_of(text):
    contents = protoc("encode", text)
    return b"\x89SAC\r\n\x1a\n" + struct.pack("<IIQ", 2, zlib.crc32(contents), 24 + len(contents)) + contents


@pytest.mark.parametrize("model", ["sample.yaml", "sample-xnor.yaml"])
def test_protoc_writes_the_same_bytes_and_a_later_field_is_named(saccade, tmp_path, model):
    path = tmp_path / "a.sac"
    saccade("quantize", "--model", SAMPLE / model, "--random-weights", "--size", 32, "-o", path)
    text = protoc("decode", path.read_bytes()[24:])
    assert b'"triangle"' in text and (b"signs:" in text) == ("xnor" in model)
    assert file_of(text) == path.read_bytes()

    path.write_bytes(file_of(text + b'fields { name: "keypoint_names" texts: "nose" }'))
    message = saccade("inspect", "--model", path, status=2).stderr
    assert "a.sac: model has the field 'keypoint_names', which this saccade does not know" in message
