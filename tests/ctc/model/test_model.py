import shutil
import sys
from pathlib import Path

import pytest

from phonebeam import Decoder, MissingFileError, ModelError
from phonebeam.io import asset_path
from phonebeam.ngram import kenlm_binary
from phonebeam.ngram.model_file import NgramFile
from toy import clean, write_model

WORDS = {"go": "G OW", "no": "N OW"}


@pytest.mark.parametrize("name", ["tokens.txt", "lexicon.txt", "lm.arpa"])
def test_a_missing_file_is_named(tmp_path, name):
    (write_model(tmp_path, WORDS) / name).unlink()
    with pytest.raises(MissingFileError, match="no language model" if name == "lm.arpa" else name):
        Decoder.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("lexicon.txt", "go G OW SIL\nno N XX SIL\n", "line 2: 'no' uses 'XX'"),
        ("lexicon.txt", "go G BLANK SIL\n", "uses 'BLANK'"),
        ("lexicon.txt", "go G OW SIL\nno", "line 2: expected a word and"),
        ("lexicon.txt", "", "no words"),
        ("lexicon.txt", "other G SIL", "none of the lexicon's words"),
        ("tokens.txt", "SIL\nG\nN\nOW\n", "no blank token"),
        ("tokens.txt", "BLANK\nSIL\nG\nG\n", "'G' 2 times"),
        ("tokens.txt", "BLANK SIL G", "one token a line"),
        ("tokens.txt", "BLANK 0\nSIL 2\n", "indices must run"),
        ("lm.arpa", "\\data\\\nngram 1=5\nngram 2=1\n\n\\1-grams:\n-1\tgo\t0\n", "truncated"),
        ("lm.arpa", "", "truncated"),
        ("second.arpa", "", "several language models"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, engine, name, content, cause):
    (write_model(tmp_path, WORDS) / name).write_text(content)
    with pytest.raises(ModelError, match=cause):
        Decoder.load(tmp_path, engine=engine)


@pytest.mark.parametrize("kept", [20, 200, 10_000_000])
def test_a_truncated_binary_is_refused(tmp_path, kept):
    (write_model(tmp_path, WORDS) / "lm.bin").write_bytes(asset_path("english/lm.bin").read_bytes()[:kept])
    with pytest.raises(ModelError, match=r"lm\.bin is truncated"):
        Decoder.load(tmp_path)


@pytest.mark.parametrize(
    ("tokens", "lexicon"),
    [
        ("\ufeffBLANK\r\nSIL\r\nG\r\nN\r\nOW\r\n\r\n", "\ufeffgo\tG OW SIL\r\n\r\nno  N OW SIL \r\n"),
        ("BLANK\nSIL\nG\nN\nOW", ";;; CMUdict\ngo G OW1 # verb\nno N OW0\nno(2) N OW1\n"),
        ("<blk> 0\n| 1\ng 2\now 4\nn 3\n", "!SIL SIL\n<UNK> SPN\ngo G OW\nno n ow |\n"),
    ],
)
def test_other_ways_to_write_a_model_give_the_same_result(tmp_path, tokens, lexicon):
    plain = Decoder.load(write_model(tmp_path, WORDS))
    (tmp_path / "tokens.txt").write_bytes(tokens.encode())
    (tmp_path / "lexicon.txt").write_bytes(lexicon.encode())
    frames = clean(plain, "N OW SIL G OW")
    assert Decoder.load(tmp_path).decode(frames) == plain.decode(frames)


def test_nothing_assumes_english(tmp_path, engine):
    write_model(tmp_path, {"да": "д а", "ад": "а д"}, tokens=["а", "д", "SIL", "BLANK"])  # noqa: RUF001
    decoder = Decoder.load(tmp_path, engine=engine)
    assert decoder.decode(clean(decoder, "д а SIL а _ д")).text == "да ад"  # noqa: RUF001


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_large_binary_is_mapped_and_a_small_one_is_read(tmp_path, monkeypatch):
    path = Path(shutil.copy(Path(__file__).parents[2] / "stored" / "0.2" / "trie.bin", tmp_path))
    files = [NgramFile(path)]
    assert str(path) not in Path("/proc/self/maps").read_text()
    monkeypatch.setattr(kenlm_binary, "_COPIED_BYTES", 0)
    files.append(NgramFile(path))
    assert str(path) in Path("/proc/self/maps").read_text()


def test_the_bundled_model_is_small():
    assert sum(path.stat().st_size for path in asset_path("english").iterdir()) <= 40_000_000
