"""Building on a system whose tools and libraries are too old, as JetPack 4's are. It needs no network."""

import hashlib
import os
import re
import shutil
import subprocess
import tarfile

import pytest
from conftest import ROOT

PLAIN_TOOLS = (
    "awk basename bash cat cksum cp cut dirname env grep gzip head mkdir mv nproc rm "
    "sed sha256sum sort tar tr"
)


def run(*command, **options):
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options
    )


def said(result):
    """CMake wraps its messages."""
    return " ".join(result.stdout.split())


def system_with(folder, versions):
    """An environment in which pkg-config finds these versions before the machine's own."""
    folder.mkdir()
    for module, version in versions.items():
        (folder / f"{module}.pc").write_text(f"Name: {module}\nDescription: old\nVersion: {version}\n")
    return {**os.environ, "PKG_CONFIG_PATH": str(folder)}


def test_jetpack_4s_libraries_are_not_accepted(tmp_path):
    old = {"yaml-cpp": "0.5.2", "libmosquitto": "1.4.15", "protobuf-lite": "3.0.0", "libcurl": "7.47.0"}
    options = ["-DSACCADE_CUDA=OFF", "-DSACCADE_DOWNLOAD=OFF"]
    result = run(
        "cmake", "-S", ROOT, "-B", tmp_path / "build", *options, env=system_with(tmp_path / "pc", old)
    )
    assert result.returncode != 0
    for name, version in zip(("yaml", "mosquitto", "protobuf", "curl"), old.values(), strict=True):
        assert re.search(rf"needs {name} [\d.]+ or later, and this system has {version}", said(result))
    for name in ("YAML", "MOSQUITTO", "PROTOBUF"):
        assert f"-DSACCADE_{name}_SOURCE=FOLDER" in said(result)


def test_configuring_again_changes_no_compile_command(tmp_path):
    environment = system_with(tmp_path / "pc", {"libzmq": "4.3.4"})
    with (tmp_path / "pc" / "libzmq.pc").open("a") as module:
        module.write(f"Cflags: -isystem {tmp_path}/pc\n")  # as Debian's has, for Kerberos
    options = ["-DSACCADE_CUDA=OFF", "-DSACCADE_DOWNLOAD=OFF"]

    def commands():
        result = run("cmake", "-S", ROOT, "-B", tmp_path / "build", *options, env=environment)
        assert result.returncode == 0, result.stdout
        return (tmp_path / "build" / "compile_commands.json").read_text().splitlines()

    first = commands()
    assert any(f"-isystem {tmp_path}/pc" in line for line in first)
    assert commands() == first


class Project:
    """A program that prints what a library, `answer`, returns. The system has version 1.0 of that."""

    def __init__(self, folder):
        self.folder, self.library = folder, folder / "answer"
        self.environment = system_with(folder / "pc", {"answer": "1.0"})
        self.library.mkdir()
        (self.library / "answer.h").write_text("int answer(void);\n")
        (self.library / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.16)\nproject(answer C)\nadd_library(answer answer.c)\n"
            "install(TARGETS answer DESTINATION lib)\ninstall(FILES answer.h DESTINATION include)\n"
        )
        self.git("init")
        self.pinned = self.commit(42)
        with tarfile.open(folder / "answer.tar.gz", "w:gz") as archive:
            archive.add(self.library, "answer-2.0")
        self.commit(43)

    def git(self, *words):
        settings = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", *settings, *words], cwd=self.library, text=True).strip()

    def commit(self, number):
        (self.library / "answer.c").write_text(f"int answer(void) {{ return {number}; }}\n")
        self.git("add", ".")
        self.git("commit", "-m", str(number))
        return self.git("rev-parse", "HEAD")

    def configure(self, source, *options, least="2", how="CMAKE"):
        (self.folder / "main.c").write_text("#include <answer.h>\nint main(void) { return answer(); }\n")
        (self.folder / "CMakeLists.txt").write_text(
            f'cmake_minimum_required(VERSION 3.16)\nproject(user C)\nset(CMAKE_MODULE_PATH "{ROOT}/cmake")\n'
            f"include(FindLibrary)\nsaccade_declare(answer LEAST {least} PKG_CONFIG answer PIN 2.0 {source} "
            f"{how} ARCHIVE answer)\nadd_executable(user main.c)\nsaccade_link(user PRIVATE answer)\n"
        )
        return run("cmake", "-S", self.folder, "-B", self.folder / "build", *options, env=self.environment)

    def answer(self):
        subprocess.run(["cmake", "--build", self.folder / "build"], check=True)
        return run(self.folder / "build/user").returncode


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_the_pinned_commit_is_built_once(project):
    source = f"GIT file://{project.library} {project.pinned}"
    assert "building answer 2.0" in said(project.configure(source))
    assert project.answer() == 42
    shutil.rmtree(project.library)
    again = project.configure(source)
    assert again.returncode == 0 and "building" not in again.stdout


def test_an_archive_must_have_its_checksum(project):
    archive = project.folder / "answer.tar.gz"
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    refused = project.configure(f"URL file://{archive} {'0' * 64}")
    assert refused.returncode != 0 and f"What arrived has the SHA-256 {digest}" in said(refused)
    project.configure(f"URL file://{archive} {digest}")
    assert project.answer() == 42


def test_a_library_with_a_configure_script(project):
    script = project.library / "configure"
    script.write_text(
        '#!/bin/sh\nprefix=${1#--prefix=} source=$(dirname "$0")\ncat >Makefile <<END\n'
        "all:; cc -c $source/answer.c && ar rc libanswer.a answer.o\n"
        "install:; install -Dt $prefix/lib libanswer.a && install -Dt $prefix/include $source/answer.h\nEND\n"
    )
    script.chmod(0o755)
    project.configure(f"GIT file://{project.library} {project.commit(44)}", how="CONFIGURE")
    assert project.answer() == 44


def test_a_folder_stands_in_for_a_download_that_fails(project):
    source = f"GIT file://{project.folder}/gone {project.pinned}"
    assert project.configure(source, least="1.0").returncode == 0
    failed = project.configure(source)
    assert failed.returncode != 0 and "-DSACCADE_ANSWER_SOURCE=FOLDER" in said(failed)
    project.configure(source, f"-DSACCADE_ANSWER_SOURCE={project.library}")
    assert project.answer() == 43


class Jetpack4:
    """A copy of the scripts, among stand-ins for Ubuntu 18.04's programs. `calls` are the new CMake's."""

    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "bin"
        shutil.copytree(ROOT / "scripts", folder / "scripts")
        self.bin.mkdir()
        for name in PLAIN_TOOLS.split():
            (self.bin / name).symlink_to(shutil.which(name))
        self.program("uname", "echo aarch64")
        self.program("g++", "echo 7")
        self.program("cmake", '[[ $1 == --version ]] && echo "cmake version 3.10.2" && exit\nexit 1')
        self.program("sudo", 'exec "$@"')
        self.program("dpkg-query", f"'{ROOT}/scripts/packages' --list build | sed 's/^/ii /'")
        self.program("apt-cache", 'echo "  Candidate: 1"')
        self.program("apt-get", f"[[ $* != *g++-8* ]] || cp '{self.bin}/g++' '{self.bin}/g++-8'")

        self.program("../kitware/bin/cmake", f"echo \"$CXX $*\" >>'{folder}/calls'")
        with tarfile.open(folder / "served", "w:gz") as archive:
            archive.add(folder / "kitware", "cmake")
        self.program("curl", f"while [[ $1 != -o ]]; do shift; done\ncp '{folder}/served' \"$2\"")
        self.program("../build/saccade", "exit")

    def program(self, name, text):
        path = self.bin / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/usr/bin/env bash\n{text}\n")
        path.chmod(0o755)

    def trust_what_is_served(self):
        digest = hashlib.sha256((self.folder / "served").read_bytes()).hexdigest()
        for script in (self.folder / "scripts").glob("*.bash"):
            script.write_text(re.sub(r"\b[0-9a-f]{64}\b", digest, script.read_text()))

    def demo(self):
        return run(self.folder / "scripts/demo", env={"PATH": str(self.bin), "HOME": str(self.folder)})

    @property
    def calls(self):
        log = self.folder / "calls"
        return log.read_text().splitlines() if log.exists() else []


@pytest.fixture
def board(tmp_path):
    return Jetpack4(tmp_path)


def test_the_demo_gets_a_compiler_and_a_cmake(board):
    board.trust_what_is_served()
    result = board.demo()
    assert result.returncode == 0, result.stdout
    assert [call.split()[:2] for call in board.calls] == [["g++-8", "-S"], ["g++-8", "--build"]]
    board.program("curl", "exit 6")
    assert board.demo().returncode == 0


def test_a_cmake_with_another_checksum_is_never_run(board):
    result = board.demo()
    assert result.returncode == 1 and "is not Kitware's file" in result.stdout and not board.calls


def test_the_commands_that_the_demo_stops_with_are_enough(board):
    board.trust_what_is_served()
    working = {name: (board.bin / name).read_text() for name in ("apt-get", "curl")}
    board.program("add-apt-repository", "exit")
    for name in working:
        board.program(name, "exit 100")
    for name, text in working.items():
        result = board.demo()
        assert result.returncode == 1 and not board.calls
        commands = [line for line in result.stdout.splitlines() if line.startswith("  ")]
        board.program(name, text)
        subprocess.run(["bash", "-ec", "\n".join(commands)], env={"PATH": str(board.bin)}, check=True)
        board.program(name, "exit 100")
    assert board.demo().returncode == 0
