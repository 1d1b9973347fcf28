import itertools
import math
import pickle
from collections import defaultdict

import numpy as np
import pytest
import torch
import transformers

from phonebeam import Decoder, LogitsError
from phonebeam.pyctcdecode import Alphabet, BeamSearchDecoderCTC, build_ctcdecoder
from phonebeam.transformers import decode_outputs
from saved_models import TOKENS, doubtful_frames, write_saved_model
from toy import bigram_score, write_arpa

LABELS = [" ", "A", "B", ""]


@pytest.fixture
def arpa(tmp_path):
    unigrams = {"a": -0.6, "b": -0.7, "ab": -1.1}
    write_arpa(tmp_path / "lm.arpa", unigrams, {"<s> a": -0.2, "a b": -0.1, "b </s>": -0.3, "b a": -2.5}, unk=-2.0)
    return tmp_path / "lm.arpa"


def frames_of(labels, path):
    return np.eye(len(labels))[list(map(labels.index, path))]


def test_every_beam_has_pyctcdecodes_scores(arpa):
    scores = torch.randn(4, 4, generator=torch.Generator().manual_seed(1)).log_softmax(1).numpy()
    acoustic = defaultdict(lambda: -math.inf)
    for path in itertools.product(range(4), repeat=4):
        text = " ".join("".join(LABELS[token] for token, _ in itertools.groupby(path)).split())
        acoustic[text] = np.logaddexp(acoustic[text], scores[range(4), path].sum())
    decoder = build_ctcdecoder(LABELS, arpa, alpha=0.7, beta=0.4, unk_score_offset=-1.5)
    beams = decoder.decode_beams(scores, beam_prune_logp=-1000, token_min_logp=-1000)
    assert {"A B", "AB", "BA"} <= {beam.text for beam in beams}
    for text, _, words, logit_score, total in beams:
        known = [word if word in ("a", "b", "ab") else "<unk>" for word in text.lower().split()]
        ngram = bigram_score(arpa, " ".join(known)) - 1.5 * known.count("<unk>")
        assert total - logit_score == pytest.approx(0.7 * math.log(10) * ngram + 0.4 * len(known), abs=1e-4)
        assert "<unk>" in known or logit_score == pytest.approx(acoustic[text], abs=1e-4)
        assert [word for word, _ in words] == text.split()


def test_each_hypothesis_has_its_own_times():
    frames = 0.6 * frames_of(LABELS, ["", "A", "", "", " ", "B"]) + 0.4 * frames_of(
        LABELS, ["", "A", "B", "", " ", "B"]
    )
    decoder = build_ctcdecoder(LABELS)
    beams = decoder.decode_beams(frames)
    assert [beam[2] for beam in beams] == [[("A", (1, 2)), ("B", (5, 6))], [("AB", (1, 3)), ("B", (5, 6))]]
    assert decoder.decode_beams_batch(None, [frames]) == [[(beam[0], *beam[2:]) for beam in beams]]
    assert decoder.decode(frames, hotwords=["ab", "xyz"], hotword_weight=0.5) == "AB B"
    assert decoder.decode(frames, hotwords=["ab"], hotword_weight=0.3) == "A B"
    assert decoder.decode(frames, hotwords=["ab"], token_min_logp=-0.6) == "A B"
    assert decoder.decode_batch(object(), [frames, frames[:1], frames[:0]]) == ["A B", "", ""]


@pytest.mark.parametrize(
    ("labels", "path", "text"),
    [
        (["<pad>", "[UNK]", "<unk>", "|", "a"], ["a", "|", "[UNK]", "a"], "a a"),
        (["go", "##ne", "[PAD]"], ["go", "##ne", "go"], "gone go"),
        (["<unk>", "▁", "▁Go", "▁go", ".", "_", ""], ["▁Go", "▁go", "."], "Go go."),
    ],
)
def test_text_is_written_as_the_labels_are(labels, path, text):
    best = build_ctcdecoder(labels).decode_beams(frames_of(labels, path))[0]
    assert best.text == text and [word for word, _ in best.text_frames] == text.split()


def test_a_word_lasts_while_its_last_piece_repeats():
    labels = ["▁go", "▁ho", "me", ""]
    best = build_ctcdecoder(labels).decode_beams(frames_of(labels, ["▁go", "▁go", "▁ho", "me", "me", "", ""]))[0]
    assert best.text_frames == [("go", (0, 2)), ("home", (2, 5))]


def test_the_lms_state_and_the_sentences_edges(arpa):
    decoder = build_ctcdecoder(LABELS, arpa, alpha=1.0, beta=0.0)
    unsure = 0.5 * (frames_of(LABELS, "A") + frames_of(LABELS, "B"))

    def ngram_scores(**arguments):
        beams = decoder.decode_beams(unsure, **arguments)
        return {beam.text: round((beam.lm_score - beam.logit_score) / math.log(10), 3) for beam in beams}

    state = decoder.decode_beams(frames_of(LABELS, "A"))[0].last_lm_state
    assert ngram_scores() == {"A": -1.2, "B": -1.0}
    assert ngram_scores(lm_start_state=state) == {"A": -1.6, "B": -0.4}
    decoder.reset_params(lm_score_boundary=False)
    assert list(ngram_scores().items()) == [("A", -0.6), ("B", -0.7)]


def test_a_clear_new_word_survives_a_heavy_lm(arpa):
    decoder = build_ctcdecoder(LABELS, arpa, alpha=2.0)
    assert decoder.decode(frames_of(LABELS, "A ABAB B")) == "A ABAB B"


def test_saving_loading_and_pickling(tmp_path):
    decoder = BeamSearchDecoderCTC.load_from_dir(write_saved_model(tmp_path / "saved"))
    frames = doubtful_frames(2)
    decoder.reset_params(beta=2.0)
    (tmp_path / "again").mkdir()
    decoder.save_to_dir(tmp_path / "again")
    copies = [BeamSearchDecoderCTC.load_from_dir(tmp_path / "again"), pickle.loads(pickle.dumps(decoder))]
    assert [copy.decode_beams(frames) for copy in copies] == [decoder.decode_beams(frames)] * 2
    assert decoder.decode(frames) == "go home" and Decoder.load(tmp_path / "again").options.word_score == 2
    assert Alphabet.build_alphabet(TOKENS).labels == [" ", *"aeghmo", "⁇", ""]


def test_transformers_pipeline_takes_it_and_a_padded_batch_decodes(tmp_path):
    folder = write_saved_model(tmp_path)
    sizes = {"hidden_size": 4, "num_hidden_layers": 0, "num_attention_heads": 1, "num_conv_pos_embedding_groups": 1}
    config = transformers.Wav2Vec2Config(conv_dim=[2], conv_stride=[320], conv_kernel=[320], vocab_size=9, **sizes)
    model = transformers.Wav2Vec2ForCTC(config).eval()
    frames = torch.from_numpy(doubtful_frames())
    model.lm_head.register_forward_hook(lambda _, inputs, output: frames.expand(output.shape))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json", pad_token="[PAD]", unk_token="[UNK]")
    extractor = transformers.Wav2Vec2FeatureExtractor(return_attention_mask=True)
    decoder = build_ctcdecoder(TOKENS, folder / "language_model" / "2gram.arpa", ["go", "home"])
    parts = {"tokenizer": tokenizer, "feature_extractor": extractor, "decoder": decoder}
    audio = np.zeros(7 * 320, np.float32)
    output = transformers.pipeline("automatic-speech-recognition", model, **parts)(audio, return_timestamps="word")
    assert output["chunks"] == [{"text": "go", "timestamp": (0, 0.04)}, {"text": "home", "timestamp": (0.06, 0.14)}]

    inputs = extractor([audio, audio[:640]], sampling_rate=16_000, padding=True, return_tensors="pt")
    own = Decoder.load(folder, tokens=tokenizer)
    assert [result.text for result in decode_outputs(own, model(**inputs), inputs.attention_mask)] == ["go home", "go"]
    with pytest.raises(LogitsError, match="padded on the left"):
        decode_outputs(own, model(**inputs), inputs.attention_mask.flip(1))
