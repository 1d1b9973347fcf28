"""Which way the imports go, and what is exported."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LIBRARY = ROOT / "decoder" / "phonebeam"
# Each folder may import only from itself and from those before it.
LAYERS = (
    *("drawing", "core", "compiled", "text", "vocabulary", "options", "io", "neural", "ngram", "llm", "decoding"),
    *("ctc", "transducer", "audio", "training", "rig", "pyctcdecode"),
)
CTC_LAYERS = ("model", "inputs", "kernel", "engines", "scoring", "learning")
PUBLIC_MODULES = ("phonebeam", "phonebeam.audio", "phonebeam.io", "phonebeam.training", "phonebeam.transducer")


def nodes_of(path, kind):
    return [node for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if isinstance(node, kind)]


def imports_of(path):
    """(module, name) pairs, those inside functions and for type checkers included."""
    plain = [(alias.name, "") for node in nodes_of(path, ast.Import) for alias in node.names]
    return plain + [(node.module, alias.name) for node in nodes_of(path, ast.ImportFrom) for alias in node.names]


def sources(*folders):
    return [path for folder in folders for path in (ROOT / folder).rglob("*.py")]


def import_graph():
    """For each module's file, the files of our modules that it imports."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts[1:]).removesuffix(".__init__"): path
        for path in sources("decoder", "app")
    }
    return {
        path: {paths.get(f"{module}.{name}") or paths[module] for module, name in imports_of(path) if module in paths}
        for path in paths.values()
    }


@pytest.mark.parametrize(("parent", "layers"), [(LIBRARY, LAYERS), (LIBRARY / "ctc", CTC_LAYERS)])
def test_each_layer_imports_only_earlier_ones(parent, layers):
    assert {path.parent.name for path in parent.glob("*/__init__.py")} == set(layers)

    def rank(path):
        folder = path.relative_to(parent).parts[0]
        return layers.index(folder) if folder in layers else len(layers)

    for path, imported in import_graph().items():
        if path.is_relative_to(parent):
            later = [other for other in imported if other.is_relative_to(parent) and rank(other) > rank(path)]
            assert later == [], path


def test_no_modules_form_a_circle():
    graph = import_graph()
    assert set(TopologicalSorter(graph).static_order()) == graph.keys()  # raises CycleError


def test_no_folders_form_a_circle():
    graph = defaultdict(set)
    for path, imported in import_graph().items():
        graph[path.parent] |= {other.parent for other in imported} - {path.parent}
    assert set(TopologicalSorter(graph).static_order()) == graph.keys()  # raises CycleError


def test_every_package_is_installed_and_the_version_is_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    packages = {".".join(path.relative_to(ROOT).parts[1:-1]) for path in sources("decoder", "app")}
    assert packages <= set(project["tool"]["setuptools"]["packages"])
    assert import_module("phonebeam").__version__ == project["project"]["version"]


def test_the_app_and_the_examples_use_only_public_names():
    used = {pair for path in sources("app", "examples") for pair in imports_of(path)}
    used = {(module, name) for module, name in used if module.split(".")[0] == "phonebeam"}
    assert used and [(module, name) for module, name in used if name not in import_module(module).__all__] == []


def test_the_api_pages_have_every_exported_name_and_no_other():
    """If this fails, run `make docs`."""
    listed = {
        page.stem: set(re.findall(r"(?m)^## `(\w+)", page.read_text(encoding="utf-8")))
        for page in (ROOT / "docs" / "api").glob("*.md")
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
