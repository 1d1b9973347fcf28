"""Token lists and lexicons as other toolkits write them."""

import json

import numpy as np
import pytest

from phonebeam import Confusions, Decoder, ModelError, to_srt
from phonebeam.core.transcript import Sentence
from phonebeam.io.lexicon import read_lexicon
from phonebeam.io.tokens import read_tokens
from phonebeam.vocabulary.arpabet import SOUNDS, VOWELS
from toy import clean, write_model


@pytest.mark.parametrize(
    ("name", "text", "names"),
    [
        ("t.txt", "<blk> 0\nSIL 1\nA 2\n#0 3\n#1 4\n", "<blk> SIL A"),
        ("t.txt", "<eps> 0\n<blk> 1\nSIL 2\nA 3\n#0 4\n<s> 5\n</s> 6\n#nonterm_bos 7\n", "<blk> SIL A"),
        ("t.txt", "<eps> 0\nSIL 1\nA 2\n#0 100\n", "<eps> SIL A"),
        ("t.txt", "A 2\nSIL 1\n", "<blank> SIL A"),
        ("t.txt", "0\t_\n2\tA\n1\t|\n", "_ | A"),
        ("t.txt", "_\n \na\n", "_ <space> a"),
        ("t.txt", "_\r\n' '\r\na\r\n", "_ <space> a"),
        ("t.txt", "_ 0\n  1\na 2\n", "_ <space> a"),
        ("t.txt", "BLANK\n \nSIL\nA\n", "BLANK SIL A"),
        ("t.txt", "| 900\nE 500\n", "<s> <pad> </s> <unk> | E"),
        ("vocab.json", '{"a": 2, "<pad>": 0, " ": 1}', "<pad> <space> a"),
        ("vocab.json", '{"eng": {"a": 1, "[PAD]": 2, "|": 0}}', "| a [PAD]"),
        ("labels.json", '[" ", "a", ""]', "<space> a <blank>"),
    ],
)
def test_a_token_list_gives_the_columns(tmp_path, name, text, names):
    (tmp_path / name).write_bytes(text.encode())
    tokens = read_tokens(tmp_path / name)
    assert tokens.names == tuple(names.split()) and tokens.silence is not None


def test_logits_with_or_without_the_graphs_symbols(tmp_path):
    folder = write_model(tmp_path, {"go": "G OW", "no": "N OW"})
    listed = ["<eps>", "<blk>", "SIL", "G", "N", "OW", "#0", "#1"]
    (folder / "tokens.txt").write_text("".join(f"{name} {index}\n" for index, name in enumerate(listed)))
    decoder = Decoder.load(folder)
    whole = 12 * np.eye(8)[[4, 1, 5, 2, 3, 5]]
    assert [decoder.decode(part).text for part in (whole, whole[:, :6], whole[:, 1:6])] == ["no go"] * 3
    table = np.arange(1, 65).reshape(8, 8) / 100
    (folder / "fitted.json").write_text(json.dumps({"version": 1, "tokens": listed, "table": table.tolist()}))
    assert np.array_equal(Confusions.load(folder / "fitted.json", decoder.model.tokens).table, table[1:6, 1:6])


@pytest.mark.parametrize(
    "line",
    ["go 1.0 G OW", "go 0.99 0.1 1.0 1.0 G OW", "go\t1\tG OW", "go 1e-3\tG OW SIL", "go G OW #1", "go G OW\tSIL"],
)
def test_a_lexicons_other_columns_are_no_sounds(english, tmp_path, line):
    (tmp_path / "words").write_text(line)
    lexicon = read_lexicon(tmp_path / "words", english.model.tokens)
    assert (lexicon.words, lexicon.pronunciations) == (["go"], [(english.model.tokens.pronunciation(["G", "OW"]),)])


def test_files_under_any_name_and_an_entry_of_two_words(tmp_path, engine):
    entries = {"plan_b": "P L AE N B IY", "go": "G OW"}
    folder = write_model(tmp_path, entries)
    (folder / "tokens.txt").rename(folder / "units")
    (folder / "words").write_text("plan b\tP L AE N B IY\ngo\tG OW\n")
    decoder = Decoder.load(tokens=folder / "units", lexicon=folder / "words", lm=folder / "lm.arpa", engine=engine)
    result = decoder.decode(clean(decoder, "G OW SIL P L AE N B IY SIL"))
    assert [word.text for word in result.words] == result.text.split() == ["go", "plan", "b"]
    assert not decoder.model.notices and "Go plan B" in to_srt([Sentence.from_result(result, 0, 0.02)])


def test_hotwords_for_tokens_that_mark_stress(tmp_path):
    tokens = ["BLANK", "SIL", *sorted(SOUNDS - VOWELS), *(vowel + digit for vowel in sorted(VOWELS) for digit in "012")]
    decoder = Decoder.load(write_model(tmp_path, {"go": "G OW1"}, tokens=tokens))
    hotwords = {"Kavita": 3, "Siobhan": {"pronunciation": "SH IH V AO N"}}
    frames = clean(decoder, "K AH0 V IY1 T AH0 SIL SH IH0 V AO1 N SIL")
    assert decoder.decode(frames, hotwords=hotwords).text == "Kavita Siobhan"


def test_a_list_with_gaps_is_refused(tmp_path):
    (tmp_path / "t.txt").write_text("BLANK 0\nA 2\n")
    with pytest.raises(ModelError, match="indices must run"):
        read_tokens(tmp_path / "t.txt")
