import numpy as np
import pytest

from phonebeam import fake_logits
from phonebeam_app.cli import main


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [("csv", "id,text\n0,good morning\n1,\n2,call xiomara\n"), ("lines", "good morning\n\ncall xiomara\n")],
)
def test_every_trial_has_a_row_in_order(english, tmp_path, monkeypatch, capsys, kind, wanted):
    monkeypatch.chdir(tmp_path)
    first = fake_logits("good morning", english)
    np.savez("a", z=first, y=first * np.nan)
    np.save("b", fake_logits("call Xiomara", english))
    (tmp_path / "names.txt").write_text("Xiomara")
    assert main(["decode", "a.npz", "b.npy", "--format", kind, "--hotwords", "names.txt"]) == 1
    assert capsys.readouterr().out == wanted
    assert main(["decode", "gone.npz", "b.npy", "--format", kind]) == 1
    assert capsys.readouterr().out == ""
