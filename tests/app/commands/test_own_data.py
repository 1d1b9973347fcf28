import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from phonebeam import Decoder, fake_logits
from phonebeam_app.cli import main
from toy import clean, write_model


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_pickle_in_another_order_decodes_and_evaluates(english, capsys):
    texts = ["good morning to you", "thank you very much"]
    logits = [fake_logits(text, english)[:, [*range(2, 41), 1, 0]] for text in texts]
    Path("val.pkl").write_bytes(pickle.dumps({"decoded_logits": logits, "cue_sentence": [texts[0], "Thank you."]}))
    assert main(["decode", "val.pkl"]) == 0
    out, err = capsys.readouterr()
    assert out == f"val_0\t{texts[0]}\nval_1\t{texts[1]}\n" and err.count("phones-sil-blank") == 1
    assert main(["evaluate", "val.pkl", "--format", "json", "--html", "report/index.html"]) == 0
    assert json.loads(capsys.readouterr().out)["wer"] == pytest.approx(100 * 2 / 6)
    assert "<del>very</del>" in Path("report/index.html").read_text()
    assert main(["evaluate", "val.pkl", "--search", "aes"]) == 1 and "needs --transducer" in capsys.readouterr().err


def test_strings_fit_confusions_and_a_bad_row_spares_the_others(tmp_path, capsys):
    write_model(tmp_path / "model", {"go": "G OW", "no": "N OW"})
    Path("x.csv").write_text("id,phonemes\na,G OW\nb,G XX\nc,n ow1 | g ow\n")
    assert main(["decode", "x.csv", "--model", "model"]) == 1
    out, err = capsys.readouterr()
    assert out == "a\tgo\nc\tno go\n" and "b: 'XX' is not one" in err
    Path("refs.tsv").write_text("a\tgo\nc\tno go\n")
    assert main(["fit-confusions", "x.csv", "--references", "refs.tsv", "--model", "model", "--output", "c.json"]) == 0
    assert main(["decode", "--phonemes", "N OW", "--model", "model", "--confusions", "c.json"]) == 0
    assert capsys.readouterr().out == "typed\tno\n"


def test_a_folder_from_phoneme_to_words_lm_loads_unchanged(tmp_path):
    cache = write_model(tmp_path / "cache", {"go": "G OW", "no-go": "N OW G OW"})
    folder = tmp_path / "lm_files"
    folder.mkdir()
    for name, target in (("tokens.txt",) * 2, ("lexicon.txt",) * 2, ("lm_unpruned.bin", "lm.arpa")):
        (folder / name).symlink_to(cache / target)
    np.zeros(9).tofile(folder / "lm_pruned.bin")
    decoder = Decoder.load(folder)
    assert decoder.decode(clean(decoder, "N OW G OW SIL")).text == "no-go"
