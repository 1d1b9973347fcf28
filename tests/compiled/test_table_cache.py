import numpy as np
import pytest

from phonebeam.compiled import table_cache
from phonebeam.compiled.table_cache import NO_CACHE, TableCache
from phonebeam.ctc.engines.graph.trie import lexicon_trie
from phonebeam.ctc.model.model import Model, model_folder
from toy import write_model


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "cache").mkdir()
    monkeypatch.setattr(table_cache, "_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


def test_a_table_is_built_once_and_replaces_that_of_another_key(folder):
    assert TableCache("a").get("table", lambda: 1) == 1
    assert TableCache("a").get("table", lambda: 2) == 1
    assert TableCache("b").get("table", lambda: 3) == 3
    assert NO_CACHE.get("table", lambda: 4) == 4
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("size", [0, 100])
def test_a_truncated_table_is_built_again(folder, size):
    TableCache("a").get("table", lambda: np.arange(100))
    [file] = folder.iterdir()
    file.write_bytes(file.read_bytes()[:size])
    assert TableCache("a").get("table", lambda: 2) == 2


def test_nothing_of_a_users_model_is_kept(folder, tmp_path):
    write_model(tmp_path / "toy", {"secret": "S IY"}, {"secret": -1})
    lexicon_trie(Model.from_folder(tmp_path / "toy"))
    assert not any(b"secret" in file.read_bytes() or "trie" in file.name for file in folder.iterdir())


@pytest.mark.slow
def test_the_kept_tables_equal_those_that_are_built_from_the_files():
    lexicon_trie(Model.from_folder())
    kept = Model.from_folder()
    built = Model.from_folder(lexicon=model_folder(None) / "lexicon.txt")
    assert built.cache == NO_CACHE != kept.cache
    assert list(kept.lexicon.pronunciations) == built.lexicon.pronunciations
    assert kept.lexicon.pronunciations[::-997] == built.lexicon.pronunciations[::-997]
    assert np.array_equal(kept.ngram.unigrams, built.ngram.unigrams)
    for ours, theirs in zip(lexicon_trie(kept), lexicon_trie(built), strict=True):
        assert np.array_equal(ours, theirs)
