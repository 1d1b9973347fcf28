"""Which way the imports go."""

import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parent.parent


def imports_in(*folders):
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield from ((node.module, alias.name) for alias in node.names)


def test_the_app_and_the_examples_use_only_public_names():
    used = {(module, name) for module, name in imports_in("app", "examples") if module.split(".")[0] == "phonebeam"}
    assert used and [(module, name) for module, name in used if name not in import_module(module).__all__] == []


def test_the_library_never_imports_the_app():
    assert not [module for module, _ in imports_in("decoder") if module.startswith("phonebeam_app")]
    script = "import sys, phonebeam; print('phonebeam_app' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_neither_the_library_nor_the_command_line_loads_a_heavy_extra():
    script = (
        "import contextlib, sys, phonebeam.training, phonebeam_app.cli\n"
        "with contextlib.suppress(SystemExit): phonebeam_app.cli.main(['--version'])\n"
        "print({'torch', 'gradio', 'flashlight', 'optuna', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")
