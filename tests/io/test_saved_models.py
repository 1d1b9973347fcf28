"""Models as transformers, pyctcdecode and other toolkits save them."""

import json
import math
from types import SimpleNamespace

import pytest
import sentencepiece
from tokenizers import Tokenizer, models

from phonebeam import Decoder, MissingFileError, ModelError, read_config
from phonebeam.io.hub import plan_download
from phonebeam.io.tokens import given_tokens, read_tokens
from saved_models import TOKENS, doubtful_frames, write_saved_model

PIECES = ["<unk>", "<s>", "</s>", "▁go", "no", "a"]


def names_of(folder, name, text, **beside):
    (folder / name).write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
    for stem, content in beside.items():
        (folder / f"{stem}.json").write_text(json.dumps(content))
    tokens = read_tokens(folder / name)
    assert given_tokens(folder) == tokens
    return " ".join(f"({name})" if token == tokens.blank else name for token, name in enumerate(tokens.names))


@pytest.mark.parametrize(
    ("name", "text", "names"),
    [
        ("alphabet.json", {"labels": [" ", "a", "", "<s>", "</s>"], "is_bpe": False}, "<space> a (<blank>)"),
        ("vocab.json", {"[PAD]": 3, "|": 0, "a": 1}, "| a <unused2> ([PAD])"),
        ("tokenizer.vocab", "<unk>\t0\n▁a\t-0\nb\t-1\n", "<unk> ▁a b (<blank>)"),
        ("tokenizer.vocab", "<unk>\t0\n<s>\t0\n▁a\t-3.25\n1\t-1e-05\n", "<unk> <s> ▁a 1 (<blank>)"),
        ("tokenizer.vocab", "<blk> 0\n▁a -3,25\n", "(<blk>) ▁a"),
        ("alphabet.txt", "# Each line is a label.\n \na\n-\n\\#\n# The end.\n", "<space> a - # (<blank>)"),
        ("label_encoder.txt", "'a' => 1\n\"'\" => 2\n'x' => 0\n=====\n'blank_label' => 'x'\n", "(x) a '"),
        ("model_config.yaml", "decoder:\n  vocabulary:\n  - ▁a\n  - no\n", "▁a no (<blank>)"),
        ("model_config.yaml", "token_list: [<blank>, ▁a, 1]\n", "(<blank>) ▁a 1"),
    ],
)
def test_other_toolkits_token_files(tmp_path, name, text, names):
    assert names_of(tmp_path, name, text) == names


def test_a_tokenizers_settings_name_its_language_blank_and_later_tokens(tmp_path):
    nested = {"deu": {"<pad>": 0, "b": 1}, "eng": {"a": 0, "*": 1, "/": 2}}
    with pytest.raises(ModelError, match=r"2 languages \(deu, eng\).*target_lang"):
        names_of(tmp_path, "vocab.json", nested)
    added = {"3": {"content": "é"}, "4": {"content": "<s>"}, "5": {"content": "<pad>"}}
    settings = {"target_lang": "eng", "pad_token": "*", "word_delimiter_token": "/", "added_tokens_decoder": added}
    assert names_of(tmp_path, "vocab.json", nested, tokenizer_config=settings, config={"vocab_size": 8}) == "a (*) / é"
    tokens = given_tokens(tmp_path)
    assert tokens.silence == 2 and dict(tokens.wider_forms) == dict.fromkeys([5, 6, 8], (0, 1, 2, 3))


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_a_tokenizer_and_its_file_agree(tmp_path, kind):
    vocabularies = {
        "unigram": models.Unigram([(piece, -1.0) for piece in PIECES], 0),
        "bpe": models.BPE({piece: index for index, piece in enumerate(PIECES)}, []),
    }
    tokenizer = Tokenizer(vocabularies[kind])
    tokenizer.add_special_tokens(["<pad>"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    tokens = given_tokens(tmp_path)
    assert (tokens.names, tokens.blank) == ((*PIECES, "<pad>"), len(PIECES))
    assert given_tokens(tokenizer) == given_tokens(SimpleNamespace(tokenizer=tokenizer)) == tokens


def test_sentencepiece_as_a_model_a_vocabulary_and_an_object(tmp_path):
    lines = iter(["go home now", "how to go"] * 5)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_prefix=tmp_path / "sp", vocab_size=20, model_type="bpe", minloglevel=2
    )
    processor = sentencepiece.SentencePieceProcessor(str(tmp_path / "sp.model"))
    for source in (tmp_path / "sp.model", tmp_path / "sp.vocab", processor):
        tokens = given_tokens(source)
        assert (list(tokens.names[:-1]), tokens.blank) == (processor.id_to_piece(list(range(20))), 20)
    assert len(given_tokens(processor, blank="<unk>")) == 20


def test_a_transformers_folder_loads_whole(tmp_path):
    decoder = Decoder.load(write_saved_model(tmp_path))
    options = decoder.options
    assert (options.lm_weight, options.word_score, options.guess_score) == (pytest.approx(0.8 * math.log(10)), 0.25, -3)
    assert decoder.model.lexicon.words == ["go", "home"] and not options.closed_vocabulary and not decoder.notices
    frames = doubtful_frames(2)
    assert [decoder.decode(part).text for part in (frames, frames[:, :-2])] == ["go home"] * 2
    assert decoder.with_options(word_score=2).options.word_score == 2
    assert Decoder.load(tmp_path, lm="none").decode(frames).text == "go hame"
    assert Decoder.load(tokens=TOKENS, lm=tmp_path / "language_model").options == options


def test_an_lm_folder_that_is_not_whole_is_refused(tmp_path):
    inner = write_saved_model(tmp_path) / "language_model"
    (inner / "attrs.json").write_text('{"alpha": "high"}')
    with pytest.raises(ModelError, match="alpha must be a number"):
        Decoder.load(tmp_path)
    (inner / "2gram.arpa").unlink()
    with pytest.raises(MissingFileError, match="language_model has no language model"):
        Decoder.load(tmp_path)


def test_a_hub_name_fetches_all_but_the_network(tmp_path, monkeypatch):
    folder = write_saved_model(tmp_path / "saved")
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*.*")] + ["language_model/../x.bin"]
    info = SimpleNamespace(sha="a", siblings=[SimpleNamespace(rfilename=name, size=1, lfs=None) for name in names])
    asked = []
    monkeypatch.setattr("huggingface_hub.HfApi.model_info", lambda *_, **__: info)
    monkeypatch.setattr(
        "huggingface_hub.snapshot_download", lambda _, allow_patterns: asked.extend(allow_patterns) or folder
    )
    (tmp_path / "config.yaml").write_text("model: lab/letters\n")
    assert Decoder.load(**read_config(tmp_path / "config.yaml")).decode(doubtful_frames()).text == "go home"
    lm_files = [f"language_model/{name}" for name in ("2gram.arpa", "attrs.json", "unigrams.txt")]
    assert asked == [*lm_files, "added_tokens.json", "vocab.json"] == list(plan_download("lab/letters").sizes)
    assert list(plan_download("lab/letters", lm="none").sizes) == asked[3:]
