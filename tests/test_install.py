"""The wheel, installed into clean environments. `make test-install` runs these."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import soundfile

pytestmark = pytest.mark.install

ROOT = Path(__file__).parent.parent
PYTHON = os.environ.get("PHONEBEAM_INSTALL_PYTHON") or sys.executable
DECODE = ["decode", "--phonemes", "HH AW | AA R | Y UW"]
# Root ignores file modes unless it gives up that right.
AS_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
KILLED_IN_MID_WRITE = """
import os, signal
replace = os.replace
os.replace = lambda new, old: os.kill(os.getpid(), signal.SIGKILL) if str(old).endswith(".nbc") else replace(new, old)
import phonebeam
phonebeam.Decoder.load()
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source, folder = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("wheel")
    leftovers = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, source, ignore=leftovers, dirs_exist_ok=True)
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, source], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    """The `bin` folder of a read-only environment, for which nothing was compiled."""
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([PYTHON, "-m", "venv", folder], check=True)
    subprocess.run(
        [folder / "bin" / "pip", "install", "--only-binary", ":all:", "--constraint", ROOT / "constraints.txt", wheel],
        check=True,
    )
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    yield folder / "bin"
    subprocess.run(["chmod", "-R", "u+w", folder], check=True)


@pytest.fixture
def start(programs, tmp_path):
    def start_one(program, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        variables = {"HOME": str(tmp_path), "PATH": os.defpath}
        return subprocess.Popen([*AS_USER, programs / program, *arguments], cwd=tmp_path, env=variables, **pipes)

    return start_one


def test_the_wheel_has_every_file(wheel):
    packages = {"phonebeam": "decoder/phonebeam", "phonebeam_app": "app/phonebeam_app", "phonebeam_assets": "assets"}
    wanted = {
        f"{package}/{path.relative_to(ROOT / folder).as_posix()}"
        for package, folder in packages.items()
        for path in (ROOT / folder).rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert wanted - set(archive.namelist()) == set()


def test_the_compile_cache_survives_a_kill_and_two_starts_at_once(start, tmp_path):
    killed = start("python", "-c", KILLED_IN_MID_WRITE)
    killed.communicate()
    assert killed.returncode == -9 and any(tmp_path.rglob("*.nbc.tmp.*"))
    for process in [start("phonebeam", *DECODE) for _ in range(2)]:
        output, notices = process.communicate()
        assert output == "typed\thow are you\n" and "This happens once" in notices
    assert start("phonebeam", *DECODE).communicate() == ("typed\thow are you\n", "")


def test_it_decodes_with_no_writable_folder_at_all(start, tmp_path):
    tmp_path.chmod(0o555)
    output, notices = start("phonebeam", *DECODE).communicate()
    tmp_path.chmod(0o755)
    assert output == "typed\thow are you\n" and "NUMBA_CACHE_DIR" in notices


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["app"], "app"),
        (["transcribe", "talk.wav"], "audio"),
        (["transducer", "sample"], "transducer"),
        (["download", "5gram", "--output", "model"], "download"),
        (["finetune", "text.txt", "--output", "adapter"], "llm"),
        ([*DECODE, "--llm", "default"], "llm"),
        ([*DECODE, "--engine", "flashlight"], "flashlight"),
        ([*DECODE, "--lm", ROOT / "tests" / "stored" / "0.2" / "probing.bin"], "kenlm"),
    ],
)
def test_a_missing_extra_gets_one_line_that_names_it(start, arguments, extra):
    [line] = start("phonebeam", *arguments).communicate()[1].splitlines()
    assert f'pip install ".[{extra}]"' in line


@pytest.mark.parametrize("module", ["torch", "kenlm"])
def test_the_base_install_lacks(start, module):
    assert f"No module named '{module}'" in start("python", "-c", f"import {module}").communicate()[1]


def test_the_newest_versions_transcribe_a_file(wheel, tmp_path):
    """With no constraints, as users install it. A torch that the Python has is kept, since PyPI's is gigabytes."""
    programs = tmp_path / "environment" / "bin"
    subprocess.run([PYTHON, "-m", "venv", "--system-site-packages", programs.parent], check=True)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    install = [programs / "pip", "install", "--no-compile", "--only-binary", ":all:", f"{wheel}[audio]"]
    subprocess.run(install, env=variables, check=True)

    clip = ROOT / "assets" / "samples" / "synthetic_greeting.flac"
    samples, rate = soundfile.read(clip)
    tagged = tmp_path / "tagged.wav"
    with soundfile.SoundFile(tagged, "w", rate, 1) as file:
        file.title = "Zoe"
        file.write(samples)
    tagged.write_bytes(tagged.read_bytes().replace(b"Zoe", "Zoë".encode("latin-1"), 1))

    command = [programs / "phonebeam", "transcribe", clip, tagged, "--acoustic-model", "light"]
    output = subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert output.lower().count("how are you") == 2
