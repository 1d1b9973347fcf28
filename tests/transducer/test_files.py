import json

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from phonebeam import LogitsError, ModelError
from phonebeam.neural.speech.samples import Resampler
from phonebeam.transducer import TransducerDecoder, load_transducer, read_transducer_file, save_transducer_file
from stub_transducer import TOKENS, Plain


@pytest.mark.parametrize("stateless", [False, True])
def test_a_saved_file_decodes_as_the_object_does(tmp_path, stateless):
    model = Plain(stateless)
    outputs = {"u10": 5 * torch.randn(9, 4), "u2": 5 * torch.randn(3, 4)}
    path = tmp_path / "all.safetensors"
    details = {"tokens": TOKENS, "blank": 5, "activation": "tanh", "references": {"u2": "a b"}}
    save_transducer_file(path, outputs, model.state_dict(), **details)
    utterances, stored = read_transducer_file(path)
    assert [(one.id, one.reference) for one in utterances] == [("u10", None), ("u2", "a b")]
    ours, theirs = (TransducerDecoder.load(source).decode(utterances[0].logits) for source in (stored, model))
    assert len(ours.nbest) > 1
    assert dict(entry[:2] for entry in ours.nbest) == pytest.approx(dict(entry[:2] for entry in theirs.nbest), abs=1e-4)


@pytest.mark.parametrize(
    ("tensors", "metadata", "message"),
    [
        ({"lstm.bias_hh_l1": None}, {}, "'lstm.bias_hh_l1' is missing"),
        ({"encoder_outputs": None}, {}, "'encoder_outputs'.* is missing"),
        (
            {"prediction_projection.weight": torch.ones(7, 9)},
            {},
            r"'prediction_projection.weight'.*\[7, 8\], not \[7, 9",
        ),
        ({"output.bias": torch.full((6,), torch.nan)}, {}, "'output.bias'.*not finite"),
        ({"encoder_proj.bias": torch.ones(7)}, {}, "'encoder_proj.bias' has no place"),
        ({}, {"tokens": json.dumps(TOKENS[1:]), "blank": "4"}, "vocabulary does not match.*6 rows, but 5 tokens"),
        ({}, {"durations": "[0, 1]"}, "6 tokens and 2 durations"),
        ({}, {"blank": "6"}, "blank must be"),
        ({}, {"tokens": "a b"}, "'tokens' is not JSON"),
        ({}, {"activation": "exec"}, "activation must be"),
        ({}, {"version": "2"}, "later version"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, tensors, metadata, message):
    tensors = Plain().state_dict() | {"encoder_outputs": torch.ones(3, 4)} | tensors
    present = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    save_file(present, tmp_path / "bad.safetensors", {"tokens": json.dumps(TOKENS), "blank": "5"} | metadata)
    with pytest.raises(ModelError, match=f"bad.safetensors: .*{message}"):
        read_transducer_file(tmp_path / "bad.safetensors")


def test_outputs_of_the_wrong_shape_are_refused(tmp_path):
    with pytest.raises(LogitsError, match=r"\[frames, 4\], not \[4, 9\]. They look transposed"):
        save_transducer_file(tmp_path / "x", {"u": torch.ones(4, 9)}, Plain().state_dict(), tokens=TOKENS, blank=5)


@pytest.mark.parametrize("kind", ["RNNT", "TDT"])
def test_greedy_gives_the_tokens_of_transformers_generate(tmp_path, kind):
    torch.manual_seed(1)
    encoder = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = getattr(transformers, f"Parakeet{kind}Config")(
        encoder_config=encoder | {"subsampling_conv_channels": 4, "initializer_range": 0.5},
        vocab_size=6,
        blank_token_id=5,
        pad_token_id=4,
        decoder_hidden_size=8,
        initializer_range=0.5,
        **({"durations": [0, 1, 2, 3]} if kind == "TDT" else {}),
    )
    model = getattr(transformers, f"ParakeetFor{kind}")(config).eval()
    model.joint.head.weight.data -= model.joint.head.weight.data.mean(dim=1, keepdim=True)
    model.joint.head.bias.data[4::2] = -100  # no padding; and no duration 0, on which generate could stay for ever
    model.generation_config.update(decoder_start_token_id=5, suppress_tokens=[6, 7, 8, 9] if kind == "TDT" else None)
    tokenizer = Tokenizer(models.BPE({name: token for token, name in enumerate(TOKENS)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    extractor = transformers.ParakeetFeatureExtractor()
    for part in (model, transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer), extractor):
        part.save_pretrained(tmp_path)

    ours = load_transducer(tmp_path, "cpu")  # as theirs, since a GPU's rounding can tip a random model's ties
    wave = np.random.default_rng(0).normal(size=48_000).astype(np.float32)
    centred = Resampler(16_000, 16_000).push(wave, last=True)
    theirs = model.generate(**extractor(centred, sampling_rate=16_000, return_tensors="pt")).sequences[0].tolist()
    text = TransducerDecoder.load(ours, search="greedy").decode(ours.encode(wave, 16_000)).text
    assert len(set(text)) > 1
    assert text == ours.pieces.text(theirs)
    assert abs(len(ours.encode(np.tile(wave, 20), 16_000)) - 60 / ours.frame_seconds) <= 1
