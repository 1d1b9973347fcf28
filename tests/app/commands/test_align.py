import json
import re
from pathlib import Path

import numpy as np
import pytest

from phonebeam import Decoder
from phonebeam_app.cli import main
from toy import clean, write_model

ALIGN = ["align", "trials.npz", "--model", "model", "--references", "texts.tsv"]


@pytest.fixture(autouse=True)
def trials(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    decoder = Decoder.load(write_model(tmp_path / "model", {"go": "G OW", "no": "N OW"}))
    np.savez("trials.npz", **{"day 1/a": clean(decoder, "_ N OW SIL G _ OW SIL _"), "short": clean(decoder, "G")})
    Path("texts.tsv").write_text("day 1/a\tNo go!\nshort\tgo\n")


def test_json_and_ctm_and_a_bad_trial_spares_the_others(capsys):
    assert main(ALIGN) == 1
    out, err = capsys.readouterr()
    assert [token["token"] for token in json.loads(out)["tokens"]] == ["N", "OW", "SIL", "G", "OW", "SIL"]
    assert "short: 1 frames are too few" in err
    assert main([*ALIGN, "--format", "ctm"]) == 1 and "--frame-ms" in capsys.readouterr().err
    main([*ALIGN, "--format", "ctm", "--frame-ms", "80"])
    assert capsys.readouterr().out == "day_1/a 1 0.080 0.160 no 1.000\nday_1/a 1 0.320 0.240 go 1.000\n"


def test_a_textgrids_tiers_cover_the_utterance(capsys):
    arguments = [*ALIGN, "--format", "textgrid", "--frame-ms", "100", "--output", "grids"]
    main(arguments)
    [file] = Path("grids").iterdir()
    intervals = re.findall(r'xmin = (\S+)\s+xmax = (\S+)\s+text = "(.*)"', file.read_text(encoding="utf-8"))
    words = [("0", "0.1", ""), ("0.1", "0.3", "no"), ("0.3", "0.4", ""), ("0.4", "0.7", "go"), ("0.7", "0.9", "")]
    assert (file.name, intervals[:5], len(intervals)) == ("day 1%2Fa.TextGrid", words, 14)
    assert main(arguments) == 1 and "--overwrite" in capsys.readouterr().err
