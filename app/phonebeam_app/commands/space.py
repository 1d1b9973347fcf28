"""A folder that runs the app as a Hugging Face Space."""

import re
import shutil
from importlib import metadata, resources
from pathlib import Path

from phonebeam import DEFAULT_LLM
from phonebeam.io import check_replaceable, replacing_folder

_PACKAGES = ("phonebeam", "phonebeam_app", "phonebeam_assets")
_EXTRAS = ("app", "audio", "flashlight", "llm", "transducer")
# No microphone and no adapter. Gradio brings the next two, and the folder holds our own code.
_NOT_NEEDED = ("sounddevice", "peft", "pydantic", "starlette", "phonebeam")
# PyPI's torch brings gigabytes of CUDA. pip prefers this index's build of the same version.
_CPU_TORCH = "--extra-index-url https://download.pytorch.org/whl/cpu"
_EXPORTED_FILES = re.compile(
    "|".join((*_PACKAGES, r"app\.py", r"README\.md", r"requirements\.txt", r"packages\.txt", "LICENSE"))
)

_ENTRY = '''"""Starts Phonebeam for visitors. Give `Decoder.load` another model or options here."""

import os

from phonebeam import Decoder
from phonebeam_app.web.server import serve

serve(Decoder.load(), host=os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1"), hosted=True)
'''
_README = """---
title: Phonebeam
short_description: From a model's phoneme outputs to words, live
sdk: gradio
sdk_version: {gradio}
python_version: "3.12"
app_file: app.py
license: mit
preload_from_hub:
  - nvidia/parakeet-tdt-0.6b-v3 config.json,model.safetensors,processor_config.json,tokenizer.json
  - facebook/wav2vec2-base-960h config.json,model.safetensors
  - {llm} config.json,model.safetensors,tokenizer.json,tokenizer_config.json
---

Phonebeam turns a model's phoneme outputs into words. The bundled models' sources and licences are in
[phonebeam_assets/README.md](phonebeam_assets/README.md).
"""


def export_space(folder: Path, overwrite: bool = False) -> None:
    check_replaceable(folder, overwrite, _EXPORTED_FILES)
    with replacing_folder(folder) as new:
        for package in _PACKAGES:
            unused = shutil.ignore_patterns("__pycache__", "build_*.py", "building")
            # Without their modes: the installed copy may be read-only.
            shutil.copytree(str(resources.files(package)), new / package, ignore=unused, copy_function=shutil.copyfile)
        for path in new.rglob("*"):
            if path.is_dir():
                path.chmod(0o755)
        texts = {
            "app.py": _ENTRY,
            "README.md": _README.format(gradio=metadata.version("gradio"), llm=DEFAULT_LLM),
            "requirements.txt": "".join(f"{line}\n" for line in _requirements()),
            "LICENSE": metadata.distribution("phonebeam").read_text("licenses/LICENSE") or "MIT\n",
        }
        for name, text in texts.items():
            (new / name).write_text(text, encoding="utf-8", newline="\n")


def _requirements() -> list[str]:
    """The lines of requirements.txt. An installed package is pinned to its version here."""
    lines = {}
    for requirement in metadata.requires("phonebeam") or ():
        wanted, _, condition = requirement.partition(";")
        name = re.split(r"[^\w.-]", wanted)[0]
        if name not in _NOT_NEEDED and (not condition or any(f'"{extra}"' in condition for extra in _EXTRAS)):
            try:
                lines[name] = f"{name}=={metadata.version(name).partition('+')[0]}"
            except metadata.PackageNotFoundError:
                lines[name] = wanted.strip()
    return [_CPU_TORCH, *sorted(lines.values())]
