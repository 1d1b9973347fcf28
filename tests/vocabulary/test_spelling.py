"""What tokens write, held against the tokenizers' own libraries."""

import io

import numpy as np
import pytest
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from tokenizers import ByteLevelBPETokenizer

from phonebeam import Decoder, ModelError
from phonebeam.transducer.pieces import Pieces
from toy import spelled_frames

TRAINING = ["we take the water", "don\u2019t take it", "我们去北京"] * 3
TEXTS = ["take 15 mg", "I don\u2019t know, Zoë.", "\u201c¿Qué?\u201d - $3.50", "我们去上海。OK", "น้ำ 😀 Aaron"]


def byte_level():
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(TRAINING, vocab_size=290, show_progress=False)
    names = list(map(tokenizer.id_to_token, range(tokenizer.get_vocab_size())))
    return names, lambda text: tokenizer.encode(text).tokens


def byte_fallback():
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(TRAINING),
        model_writer=model,
        vocab_size=290,
        model_type="bpe",
        byte_fallback=True,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    tokenizer = SentencePieceProcessor(model_proto=model.getvalue())
    return list(map(tokenizer.id_to_piece, range(290))), lambda text: tokenizer.encode(text, out_type=str)


@pytest.mark.parametrize("tokenizer", [byte_level, byte_fallback])
def test_both_decoders_write_what_the_tokenizer_encoded(tokenizer):
    names, encode = tokenizer()
    decoder = Decoder.load(tokens=[*names, "<blank>"])
    pieces = Pieces(decoder.tokens, len(names))
    for text in TEXTS:
        assert pieces.text(list(map(names.index, encode(text)))) == text
        assert decoder.decode(spelled_frames(decoder, encode(text))).text == text


def test_a_hotword_acts_on_bytes():
    names, _ = byte_fallback()
    decoder = Decoder.load(tokens=[*names, "<blank>"])
    frames = spelled_frames(
        decoder, ["▁", "去", "<0xE4>", "<0xB8>", ("<0x8A>", "<0x8B>"), "<0xE6>", "<0xB5>", "<0xB7>"]
    )
    assert decoder.decode(frames).text == "去下海"
    assert decoder.decode(frames, hotwords=["上海"]).text == "去上海"


@pytest.mark.parametrize(
    ("said", "others"),
    [
        ("_go _ho me", "_"),
        ("go ho ##me", "[CLS]"),
        ("▁ g o ▁ h o m e", "a"),
        ("g o <space> h o m e", "a"),
        ("<|en|> ▁go▁ho me", "▁g o ▁h"),
    ],
)
def test_each_way_to_mark_words_is_read_alike_by_both(said, others):
    names = [*dict.fromkeys([*said.split(), *others.split()]), "<blank>"]
    decoder = Decoder.load(tokens=names[:-1])
    assert decoder.decode(spelled_frames(decoder, said.split())).text == "go home"
    assert Pieces(names, len(names) - 1).text(list(map(names.index, said.split()))) == "go home"


def test_icefalls_bytes_are_read():
    names = ["<blk>", "▁", "▁ƋţŅ", *map(chr, [*range(292, 306), *range(330, 383), *range(384, 423)])]
    assert Pieces(names, 0).text([2]) == "你"


@pytest.mark.parametrize("pieces", [["go", "ho@@", "me", "g@@"], ["go</w>", "ho", "me</w>", "g"]])
def test_pieces_that_mark_word_ends_work_with_a_lexicon_and_are_refused_without(pieces, tmp_path):
    tokens = ["<blank>", *pieces]
    with pytest.raises(ModelError, match="need a lexicon"):
        Decoder.load(tokens=tokens)
    lexicon = tmp_path / "lexicon.txt"
    lexicon.write_text(f"go\t{pieces[0]}\nhome\t{pieces[1]} {pieces[2]}\n")
    decoder = Decoder.load(tokens=tokens, lexicon=lexicon, lm="none")
    assert decoder.decode(12 * np.eye(len(tokens))[[0, 1, 0, 2, 3, 0]]).text == "go home"
