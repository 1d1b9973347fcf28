import shutil
from pathlib import Path

import pytest

import phonebeam
from phonebeam.compiled.jit import read_sources, source_stamp


@pytest.mark.parametrize(
    ("module", "is_stamped"),
    [
        ("ngram/scoring.py", True),
        ("compiled/intrinsics.py", True),  # it has no decorator, but compiled code imports from it
        ("ctc/kernel/records.py", True),
        ("training/report.py", False),
    ],
)
def test_the_cache_is_renamed_when_code_or_a_constant_that_is_compiled_in_changes(tmp_path, module, is_stamped):
    package = shutil.copytree(Path(phonebeam.__file__).parent, tmp_path / "copy", ignore=lambda *_: ["__pycache__"])
    before = source_stamp(package, read_sources(package))
    with (package / module).open("a") as file:
        file.write("CHANGED = 1\n")
    assert (source_stamp(package, read_sources(package)) != before) == is_stamped
