"""Which way the imports go, and what is exported."""

import ast
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parent.parent
LIBRARY = ROOT / "decoder" / "phonebeam"
# Each may import only from itself and from those before it.
LAYERS = ("core", "io", "neural", "ngram", "llm", "decoding", "ctc", "audio", "transducer", "training", "rig")
PUBLIC_MODULES = ("phonebeam", "phonebeam.audio", "phonebeam.io", "phonebeam.training", "phonebeam.transducer")


def nodes_of(path, kind):
    return [node for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if isinstance(node, kind)]


def imports_of(path):
    """(module, name) pairs, those inside functions and for type checkers included."""
    plain = [(alias.name, "") for node in nodes_of(path, ast.Import) for alias in node.names]
    return plain + [(node.module, alias.name) for node in nodes_of(path, ast.ImportFrom) for alias in node.names]


def sources(*folders):
    return [path for folder in folders for path in (ROOT / folder).rglob("*.py")]


def test_each_layer_imports_only_earlier_ones():
    assert {path.name for path in LIBRARY.iterdir()} - {"__pycache__"} == {
        "__init__.py",
        "py.typed",
        "phoneme_to_words.py",
        *LAYERS,
    }
    for place, layer in enumerate(LAYERS):
        allowed = {("phonebeam", earlier) for earlier in LAYERS[: place + 1]}
        for path in sources(LIBRARY / layer):
            used = {tuple(module.split(".")[:2]) for module, _ in imports_of(path) if module.startswith("phonebeam")}
            assert used <= allowed, path


def test_no_modules_form_a_circle():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts[1:]).removesuffix(".__init__"): path
        for path in sources("decoder", "app")
    }
    graph = {
        own: {f"{module}.{name}" if f"{module}.{name}" in paths else module for module, name in imports_of(path)}
        for own, path in paths.items()
    }
    assert set(TopologicalSorter(graph).static_order()) >= paths.keys()  # raises CycleError


def test_a_name_belongs_to_one_class():
    names = Counter(node.name for path in sources("decoder", "app") for node in nodes_of(path, ast.ClassDef))
    assert [name for name, uses in names.items() if uses > 1 and not name.startswith("_")] == []


def test_the_app_and_the_examples_use_only_public_names():
    used = {pair for path in sources("app", "examples") for pair in imports_of(path)}
    used = {(module, name) for module, name in used if module.split(".")[0] == "phonebeam"}
    assert used and [(module, name) for module, name in used if name not in import_module(module).__all__] == []


def test_the_reference_has_every_exported_name_and_no_other():
    sections = re.split(r"(?m)^## `(.*)`$", (ROOT / "docs" / "reference.md").read_text(encoding="utf-8"))[1:]
    listed = {
        module: {name for cell in re.findall(r"(?m)^\| (.*?) \|", text) for name in re.findall(r"(?:^| )`(\w+)", cell)}
        for module, text in zip(sections[::2], sections[1::2], strict=True)
    }
    assert listed.keys() >= set(PUBLIC_MODULES)
    assert listed == {module: set(import_module(module).__all__) for module in listed}


def test_neither_the_library_nor_the_command_line_loads_an_extra():
    script = (
        "import contextlib, sys, phonebeam.training, phonebeam_app.cli\n"
        "with contextlib.suppress(SystemExit): phonebeam_app.cli.main(['--version'])\n"
        "print({'torch', 'gradio', 'flashlight', 'kenlm', 'optuna', 'redis', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")
