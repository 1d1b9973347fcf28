"""A Parakeet RNN-T or TDT model from transformers."""

import re
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor

from phonebeam.core.errors import MissingExtraError, ModelError
from phonebeam.core.frames import Frames
from phonebeam.io.tensor_file import Weights
from phonebeam.neural.cpu_speed import speed_up_on_cpu
from phonebeam.neural.eight_bits import in_eight_bits
from phonebeam.neural.pretrained import loading, pretrained_model
from phonebeam.transducer.model import Transducer
from phonebeam.transducer.network import Network

if TYPE_CHECKING:
    from phonebeam.neural.speech.samples import Wave
    from phonebeam.neural.speech.windows import FrameModel

_CLASSES = {"parakeet_tdt": "ParakeetForTDT", "parakeet_rnnt": "ParakeetForRNNT"}
_RENAMED_PREFIXES = {
    "decoder.embedding.": "embedding.",
    "decoder.lstm.": "lstm.",
    "decoder.decoder_projector.": "prediction_projection.",
    "encoder_projector.": "encoder_projection.",
    "joint.head.": "output.",
}
_ENGLISH_TOKEN = re.compile("[ -;=?-~\u2581£€]+")  # ASCII without markup


def load_parakeet(name: str, device: torch.device) -> Transducer:
    try:
        import transformers
    except ImportError as error:
        raise MissingExtraError("A Parakeet model", "audio") from error
    with loading(f"the transducer {name}"):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in _CLASSES:
            raise ModelError(f"{name} is a {config.model_type} model, not a Parakeet RNN-T or TDT.")
        model, missing = pretrained_model(getattr(transformers, _CLASSES[config.model_type]), name)
        if missing:
            raise ModelError(f"{name} lacks the tensor {missing[0]!r}.")
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
    weights = _renamed(model.state_dict())
    tokens = [token or "<blank>" for token in tokenizer.convert_ids_to_tokens(range(config.vocab_size))]
    network = Network(weights, tokens, config.blank_token_id, getattr(config, "durations", ()), config.hidden_act)
    stride = extractor.hop_length * config.encoder_config.subsampling_factor
    return Transducer(
        speed_up_on_cpu(network.to(device).eval()),
        tokenizer.backend_tokenizer.to_str(),
        stride / extractor.sampling_rate,
        partial(_prepared_encoder, model.encoder.eval(), extractor, device, stride, network.encoder_size),
    )


def load_english_decoder(name: str) -> Transducer:
    """The predictor and joint of a Parakeet TDT on the Hub, in 8 bits and with only the tokens that English needs."""
    from transformers import AutoConfig
    from transformers.utils.hub import cached_file

    with loading(f"the decoder of {name}"):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        tokenizer = Tokenizer.from_file(str(cached_file(name, "tokenizer.json")))
        with safe_open(str(cached_file(name, "model.safetensors")), "pt") as file:
            wanted = filter(lambda key: key.startswith(tuple(_RENAMED_PREFIXES)), file.keys())
            weights = _renamed({key: file.get_tensor(key) for key in wanted})
    names = {token: text for text, token in tokenizer.get_vocab().items() if _ENGLISH_TOKEN.fullmatch(text)}
    names = dict(sorted(names.items())) | {config.blank_token_id: "<blank>"}
    outputs = [*names, *range(config.vocab_size, config.vocab_size + len(config.durations))]
    weights["embedding.weight"] = weights["embedding.weight"][list(names)]
    weights["output.weight"] = weights["output.weight"][outputs]
    weights["output.bias"] = weights["output.bias"][outputs]
    network = Network(weights, list(names.values()), len(names) - 1, config.durations, config.hidden_act)
    return Transducer(in_eight_bits(network.eval()), tokenizer.to_str())


def _renamed(tensors: Mapping[str, Tensor]) -> Weights:
    """The predictor's and the joint's tensors, under the names that `Network` reads."""
    stored = Weights(tensors)
    weights = Weights({})
    for prefix, new_prefix in _RENAMED_PREFIXES.items():
        for suffix, weight in stored.split_off(prefix).items():
            weights[new_prefix + suffix] = weight
    return weights


def _prepared_encoder(encoder: Any, extractor: Any, device: torch.device, stride: int, width: int) -> "FrameModel":
    from phonebeam.neural.speech.windows import FrameModel

    def run(wave: "Wave") -> Frames:
        features = extractor(wave, sampling_rate=extractor.sampling_rate, return_tensors="pt").to(device)
        outputs = encoder(**features, output_attention_mask=True)
        states: Tensor = outputs.last_hidden_state[0, : int(outputs.attention_mask.sum())]
        return states.cpu().numpy()

    speed_up_on_cpu(encoder.to(device))
    return FrameModel(run, extractor.sampling_rate, stride, width)
