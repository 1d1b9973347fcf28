"""Which way the app's imports go."""

import re
from pathlib import Path

import phonebeam_app

# Each folder may import only from itself and from those before it.
LAYERS = ("shared", "web.state", "web.render", "web.wiring", "web.tabs", "web", "commands")


def rank(module):
    return next(index for index, layer in enumerate(LAYERS) if f"{module}.".startswith(f"{layer}."))


def test_each_folder_imports_only_earlier_ones_so_the_web_app_needs_no_command():
    root = Path(phonebeam_app.__file__).parent
    imports = [
        (".".join(path.parent.relative_to(root).parts), imported)
        for path in root.glob("*/**/*.py")
        for imported in re.findall(r"(?:from|import) phonebeam_app\.([\w.]+)", path.read_text(encoding="utf-8"))
    ]
    assert imports
    assert [(folder, imported) for folder, imported in imports if rank(imported) > rank(folder)] == []
