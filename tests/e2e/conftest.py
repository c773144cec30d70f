"""Fixtures for the tests that run the real program, as a user does."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from faults import Mounts, Receiver
from running import Broker, Service

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def program():
    return Path(os.environ.get("SACCADE_PROGRAM", ROOT / "build" / "saccade"))


@pytest.fixture(scope="session")
def saccade(program):
    """Runs the program, and checks its exit status."""

    def run(*arguments, status=0, timeout=600, **options):
        command = [str(word) for word in (program, *arguments)]
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=timeout, check=False, **options
        )
        assert result.returncode == status, f"{' '.join(command)}\n{result.stderr}"
        return result

    return run


@pytest.fixture(scope="session")
def data():
    if "SACCADE_TEST_DATA" not in os.environ:
        pytest.skip("SACCADE_TEST_DATA is not set")
    return Path(os.environ["SACCADE_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def sample():
    """The bundled sample detector's card."""
    return ROOT / "models" / "sample" / "sample.yaml"


@pytest.fixture
def service(program, tmp_path):
    """Starts `saccade run` on a configuration. Whatever is still running at the end is killed."""
    with ExitStack() as stack:
        yield lambda config, folder=tmp_path, **options: stack.enter_context(
            Service(program, folder, config, **options)
        )


@pytest.fixture
def broker(tmp_path):
    """A Mosquitto on loopback, not yet started."""
    if not Broker.installed():
        pytest.skip("mosquitto is not installed")
    with Broker(tmp_path / "broker") as instance:
        yield instance


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def mounts():
    with Mounts() as namespace:
        yield namespace
