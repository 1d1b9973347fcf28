import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from phonebeam import ACOUSTIC_MODELS
from phonebeam_app.cli import main

pytestmark = pytest.mark.slow


def test_an_exported_folder_has_its_own_code_and_requirements(tmp_path):
    folder = tmp_path / "space"
    assert main(["export-space", str(folder)]) == 0
    assert main(["export-space", str(folder)]) == 1
    front = yaml.safe_load((folder / "README.md").read_text().split("---")[1])
    assert (front["sdk"], front["python_version"]) == ("gradio", "3.12")
    requirements = (folder / "requirements.txt").read_text().split()
    assert {"numba", "torch", "soxr"} <= {line.split("==")[0] for line in requirements}
    assert "https://download.pytorch.org/whl/cpu" in requirements
    preloaded = dict(line.split() for line in front["preload_from_hub"])
    assert all("model.safetensors" in preloaded[model.encoder] for model in ACOUSTIC_MODELS.values())
    assert not any("kenlm" in line for line in requirements)
    assert f"gradio=={front['sdk_version']}" in requirements and not any("phonebeam" in line for line in requirements)

    check = "import phonebeam.io; print(phonebeam.io.asset_path('english'))"
    assert str(folder) in subprocess.check_output([sys.executable, "-c", check], cwd=folder, text=True)


@pytest.mark.install
def test_a_space_installs_from_its_own_requirements_and_decodes(tmp_path):
    folder = tmp_path / "space"
    environment = tmp_path / "environment"
    assert main(["export-space", str(folder)]) == 0
    # Without torch's own index, which a machine that runs the tests may not reach.
    wanted = [line for line in (folder / "requirements.txt").read_text().splitlines() if not line.startswith("--")]
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    constraints = Path(__file__).parents[3] / "constraints.txt"
    subprocess.run([environment / "bin/pip", "install", "--no-compile", "-c", constraints, *wanted], check=True)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {"SPACE_ID": "a/b"}
    command = [environment / "bin/python", "app.py"]
    with (
        subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE) as app,
        sync_playwright() as driver,
    ):
        try:
            page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(re.search(r"http://\S+", app.stdout.readline().decode())[0])
            expect(page.locator("[data-key]")).to_be_attached(timeout=60_000)
            expect(page.get_by_text("Use the system microphone")).to_have_count(0)
            page.get_by_role("button", name="Play a sample").click()
            expect(page.locator("#transcript")).to_contain_text("glass of water", timeout=300_000)
        finally:
            app.terminate()
