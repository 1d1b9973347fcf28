import itertools
import pickle

import pytest
import torch

from phonebeam import ModelError, OptionError
from phonebeam.torchaudio import ctc_decoder
from toy import bigram_score, write_arpa

TOKENS = ["-", "|", "A", "B"]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "lexicon.txt").write_text("AB A B |\nB B |\nBA B A |\n")
    write_arpa(tmp_path / "lm.arpa", {"AB": -0.5, "B": -0.9, "BA": -0.7})
    return {"lexicon": str(tmp_path / "lexicon.txt"), "tokens": TOKENS, "lm": str(tmp_path / "lm.arpa")}


def emissions_of(path, tokens=TOKENS):
    return 20 * torch.eye(len(tokens))[list(map(tokens.index, path))]


def test_every_hypothesis_has_its_best_path_and_score(files, tmp_path):
    emissions = torch.randn(1, 5, 4, generator=torch.Generator().manual_seed(0))
    emissions[0, -1, 1] = 30
    best = {}
    for path in itertools.product(range(4), repeat=5):
        text = " ".join(
            "".join(TOKENS[token] for token, _ in itertools.groupby(path) if token).replace("|", " ").split()
        )
        score = emissions[0].numpy()[range(5), path].sum() - 0.25 * path.count(1)
        best[text] = max(best.get(text, (score, path)), (score, path))
    [hypotheses] = ctc_decoder(**files, nbest=4, word_score=0.5, sil_score=-0.25)(emissions)
    assert len(hypotheses) == 4
    for tokens, words, score, timesteps in hypotheses:
        acoustic, path = best[" ".join(words)]
        ngram = bigram_score(tmp_path / "lm.arpa", " ".join(words))
        assert score == pytest.approx(acoustic + 2 * ngram + 0.5 * len(words), abs=1e-4)
        runs = [next(run) for token, run in itertools.groupby(enumerate((1, *path, 1)), lambda step: step[1]) if token]
        assert list(zip(timesteps.tolist(), tokens.tolist(), strict=True)) == runs
        assert (tokens.dtype, timesteps.dtype) == (torch.int64, torch.int32)


def test_chunks_lengths_and_unknown_words(files):
    decoder = pickle.loads(pickle.dumps(ctc_decoder(**files, unk_score=-1, unk_word="?")))
    emissions = emissions_of("AB|A-A|B-|")
    whole, short, empty = decoder(torch.stack([emissions] * 3), torch.tensor([10, 3, 0]))
    assert (whole[0].words, short[0].words, empty[0].words) == (["AB", "?", "B"], ["AB"], [])
    assert "".join(decoder.idxs_to_tokens(whole[0].tokens)) == "|AB|AA|B|"
    with pytest.raises(OptionError, match="decode_begin"):
        decoder.decode_step(emissions)
    decoder.decode_begin()
    decoder.decode_step(emissions[:3])
    assert decoder.get_final_hypothesis()[0].words == ["AB"]
    decoder.decode_step(emissions[3:])
    decoder.decode_end()
    [final] = decoder.get_final_hypothesis()
    assert (final.words, final.timesteps.tolist()) == (whole[0].words, [0, 1, 2, 3, 4, 6, 7, 8, 10])


def test_without_a_lexicon_there_are_only_tokens():
    tokens = [*TOKENS, "a", "."]
    decoder = ctc_decoder(None, tokens)
    [[best]] = decoder(emissions_of("AA-a|B.", tokens)[None])
    assert (best.words, "".join(decoder.idxs_to_tokens(best.tokens))) == ([], "|Aa|B.|")
    with pytest.raises(ModelError, match="CTCDecoderLM"):
        ctc_decoder(None, tokens, lm=object())


def test_a_lexicon_that_spells_no_silence_needs_none(files, tmp_path):
    (tmp_path / "lexicon.txt").write_text("AB A B\nB B\n")
    assert ctc_decoder(**files)(emissions_of("AB-BAB")[None])[0][0].words == ["AB", "B", "AB"]
