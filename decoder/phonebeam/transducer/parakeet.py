"""A Parakeet RNN-T or TDT model from transformers."""

from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from phonebeam.core.errors import MissingExtraError, ModelError
from phonebeam.core.frames import Frames
from phonebeam.io.tensor_file import Weights
from phonebeam.neural.cpu_speed import speed_up_on_cpu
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
    stored = Weights(model.state_dict())
    weights = {}
    for prefix, new_prefix in _RENAMED_PREFIXES.items():
        for suffix, weight in stored.split_off(prefix).items():
            weights[new_prefix + suffix] = weight
    tokens = [token or "<blank>" for token in tokenizer.convert_ids_to_tokens(range(config.vocab_size))]
    network = Network(
        Weights(weights), tokens, config.blank_token_id, getattr(config, "durations", ()), config.hidden_act
    )
    stride = extractor.hop_length * config.encoder_config.subsampling_factor
    return Transducer(
        speed_up_on_cpu(network.to(device).eval()),
        tokenizer.backend_tokenizer.to_str(),
        stride / extractor.sampling_rate,
        partial(_prepared_encoder, model.encoder.eval(), extractor, device, stride, network.encoder_size),
    )


def _prepared_encoder(encoder: Any, extractor: Any, device: torch.device, stride: int, width: int) -> "FrameModel":
    from phonebeam.neural.speech.windows import FrameModel

    def run(wave: "Wave") -> Frames:
        features = extractor(wave, sampling_rate=extractor.sampling_rate, return_tensors="pt").to(device)
        outputs = encoder(**features, output_attention_mask=True)
        states: Tensor = outputs.last_hidden_state[0, : int(outputs.attention_mask.sum())]
        return states.cpu().numpy()

    speed_up_on_cpu(encoder.to(device))
    return FrameModel(run, extractor.sampling_rate, stride, width)
