import os

import pytest

from phonebeam.io import replacing, replacing_folder


def test_work_in_progress_is_private_and_the_output_has_the_usual_permissions(tmp_path):
    (tmp_path / "usual").mkdir()
    with replacing_folder(tmp_path / "output") as new:
        assert os.name == "nt" or new.parent.stat().st_mode & 0o077 == 0
    assert (tmp_path / "output").stat().st_mode == (tmp_path / "usual").stat().st_mode
    assert sorted(path.name for path in tmp_path.iterdir()) == ["output", "usual"]


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyError), replacing(tmp_path / "output.txt") as new:
        new.write_text("half")
        raise KeyError
    assert not list(tmp_path.iterdir())
