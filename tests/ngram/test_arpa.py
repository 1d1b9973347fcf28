"""ARPA files must score as the format defines, and as KenLM does where it can read them."""

import bz2
import gzip
import lzma
import re

import pytest

from phonebeam import Decoder, ModelError
from phonebeam.ngram import arpa
from random_ngrams import arpa_text, defined_scores, kenlm_scores, our_scores, random_sentences, random_table
from toy import clean, write_model

SENTENCES = random_sentences(0, 30) + random_sentences(99, 30)
TABLE = random_table(0, 3)
TEXT = arpa_text(TABLE)

HABITS = {
    "text before": lambda text: "Made by a toolkit.\nngram 1=9\n-1 not data\n\\1-grams:\n\n" + text,
    "text after": lambda text: text + "Ready.\n",
    "byte order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "spaces": lambda text: text.replace("\t", "  "),
    "tabs": lambda text: text.replace(" ", "\t"),
    "indented": lambda text: text.replace("\n", " \n  "),
    "no empty lines": lambda text: text.replace("\n\n", "\n").strip(),
    "more empty lines": lambda text: text.replace("\n", "\n\n"),
    "padded counts": lambda text: re.sub(r"ngram (\d)=", r"ngram  \1=     ", text),
    "exponents": lambda text: re.sub(r"-?\d\.\d+", lambda number: f"{float(number[0]):+E}", text),
    "no leading zero": lambda text: text.replace("-0.", "-."),
    "zero back-offs": lambda text: re.sub(r"(?m)^([^\t\n]+\t[^\t\n]+)$", r"\1\t0", text),
    "upper-case unknown": lambda text: text.replace("<unk>", "<UNK>"),
    "infinite start": lambda text: re.sub(r"\S+(\t<s>[\t\n])", r"-Infinity\1", text),
    "empty last order": lambda text: text.replace("\n\n\\1", "\nngram 4=0\n\n\\1").replace(
        "\\end", "\\4-grams:\n\\end"
    ),
    "empty order left out": lambda text: text.replace("\n\n\\1", "\nngram 4=0\n\n\\1"),
    "comments": lambda text: text.replace("\\2-grams:", "# pruned\n\\2-grams:"),
}


def written(folder, text):
    path = folder / "lm.arpa"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


@pytest.mark.parametrize("pruned", [0, 0.3])
@pytest.mark.parametrize("order", [2, 3, 4, 6])
def test_random_models_score_as_in_kenlm(tmp_path, order, pruned):
    path = written(tmp_path, arpa_text(random_table(order, order, pruned)))
    sentences = random_sentences(order)
    assert our_scores(path, sentences + SENTENCES) == pytest.approx(kenlm_scores(path, sentences + SENTENCES), abs=2e-6)


@pytest.mark.parametrize("order", [1, 2, 7, 9])
def test_any_order_scores_by_the_definition_even_with_shorter_ngrams_missing(tmp_path, order):
    table = random_table(0, order)
    table = {ngram: values for row, (ngram, values) in enumerate(table.items()) if row % 3 or len(ngram) == 1}
    path = written(tmp_path, arpa_text(table))
    assert our_scores(path, SENTENCES) == pytest.approx(defined_scores(table, SENTENCES), abs=1e-5)


@pytest.mark.parametrize("habit", HABITS)
def test_a_toolkits_habit_changes_no_score(tmp_path, habit):
    assert HABITS[habit](TEXT) != TEXT
    path = written(tmp_path, HABITS[habit](TEXT))
    assert our_scores(path, SENTENCES) == pytest.approx(defined_scores(TABLE, SENTENCES), abs=1e-5)


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_a_packed_file_is_known_by_its_content(tmp_path, module):
    packed = module.compress(TEXT.encode())
    assert our_scores(written(tmp_path, packed), SENTENCES) == pytest.approx(defined_scores(TABLE, SENTENCES), abs=1e-5)
    with pytest.raises(ModelError, match="truncated"):
        arpa.read_arpa(written(tmp_path, packed[:-40]))


@pytest.mark.parametrize("block_bytes", [200, 333])
def test_blocks_can_end_anywhere(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(arpa, "_BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(arpa, "_ENTRIES_AT_ONCE", 3)
    assert our_scores(written(tmp_path, TEXT), SENTENCES) == pytest.approx(defined_scores(TABLE, SENTENCES), abs=1e-5)
    lines = TEXT.split("\n")
    with pytest.raises(ModelError, match="line 301: expected a score"):
        arpa.read_arpa(written(tmp_path, "\n".join([*lines[:300], "-1", *lines[300:]])))


def test_a_word_list_without_sentence_marks_and_a_score_rounded_above_zero(tmp_path, engine):
    write_model(tmp_path, {"no": "N OW", "know": "N OW"})
    written(tmp_path, "\\data\\\nngram 1=2\n\\1-grams:\n-1 no\n2.5e-07 know\n\\end\\")
    decoder = Decoder.load(tmp_path, engine=engine, lm_weight=1)
    found = {entry.text: entry.parts.ngram for entry in decoder.decode(clean(decoder, "N OW")).nbest}
    assert (found["know"], found["no"]) == pytest.approx((0, -1))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\\end\\", "", r"truncated: it has no \\end"),
        ("ngram 2=", "ngram 2=9", "2-grams, but its header says 9"),
        ("ngram 2=", "ngram 2=9999999999", "more n-grams than the limit"),
        ("ngram 3=", "ngram 33=", "higher order than the limit"),
        ("\\2-grams:\n", "\\2-grams:\n-1\t<s> stranger\n", "'stranger', which is no unigram"),
        ("\\1-grams:\n", "\\1-grams:\nnan\tword\n", r"line 7: expected a score and 1 word\(s\)"),
        ("\\1-grams:\n", "\\1-grams:\n0.5\tword\n", "line 7"),
        ("\\1-grams:\n", "\\1-grams:\n-1,5\tword\n", "line 7"),
        ("\\1-grams:\n", "\\1-grams:\n-1\ttwo words\n", "line 7"),
        ("\\2-grams:", "\\3-grams:", "expected a score"),
        ("\\data\\", "", "neither a KenLM binary nor an ARPA"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, old, new, cause):
    with pytest.raises(ModelError, match=cause):
        arpa.read_arpa(written(tmp_path, TEXT.replace(old, new)))
