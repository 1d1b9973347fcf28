"""Run the encoder of an icefall or NeMo export on recordings, and save its outputs for `phonebeam transducer`.

    python examples/onnx_encoder_outputs.py EXPORT/encoder.onnx outputs.npz first.wav second.flac
    phonebeam transducer outputs.npz --model EXPORT

An icefall or GigaAM encoder needs `pip install kaldi-native-fbank`. Streaming encoders, which carry a state, are not
covered.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import soxr
import torch

from phonebeam.audio import AudioFile

RATE = 16_000


def icefall_features(wave: Any, bands: int) -> Any:
    """[frames, bands]"""
    from kaldi_native_fbank import FbankOptions

    options = FbankOptions()
    options.frame_opts.snip_edges = False
    options.mel_opts.high_freq = -400
    return kaldi_features(wave, bands, options)


def gigaam_features(wave: Any, bands: int) -> Any:
    """[frames, bands]. GigaAM is exported in NeMo's form, but has features of its own."""
    from kaldi_native_fbank import FbankOptions

    options = FbankOptions()
    options.frame_opts.remove_dc_offset = False
    options.frame_opts.preemph_coeff = 0
    options.frame_opts.window_type = "hann"
    options.frame_opts.round_to_power_of_two = False
    options.mel_opts.low_freq = 0
    return kaldi_features(wave, bands, options)


def kaldi_features(wave: Any, bands: int, options: Any) -> Any:
    from kaldi_native_fbank import OnlineFbank

    options.frame_opts.dither = 0
    options.mel_opts.num_bins = bands
    bank = OnlineFbank(options)
    bank.accept_waveform(RATE, wave)
    bank.input_finished()
    return np.stack([bank.get_frame(frame) for frame in range(bank.num_frames_ready)])


def nemo_features(wave: Any, bands: int) -> Any:
    """[frames, bands], before they are normalised."""
    from transformers.audio_utils import mel_filter_bank

    emphasised = torch.from_numpy(np.append(wave[0], wave[1:] - 0.97 * wave[:-1])).float()
    window = torch.hann_window(400, periodic=False)
    spectrum = torch.stft(emphasised, 512, 160, len(window), window, pad_mode="constant", return_complex=True)
    filters = mel_filter_bank(len(spectrum), bands, 0, RATE / 2, RATE, norm="slaney", mel_scale="slaney")
    return np.log(spectrum.abs().square().T.numpy() @ filters + 2**-24)[:-1].astype(np.float32)


def normalised(features: Any, normalize_type: str) -> Any:
    if normalize_type in ("", "NA", "None"):
        return features
    if normalize_type not in ("per_feature", "all_features"):
        raise SystemExit(f"This encoder's normalize_type is {normalize_type!r}, which this example does not know.")
    axis = 0 if normalize_type == "per_feature" else None
    return (features - features.mean(axis)) / (features.std(axis, ddof=1) + 1e-5)


def encoder_outputs(encoder: Any, recording: Path) -> Any:
    """[frames, width]"""
    file = AudioFile(recording)
    wave = soxr.resample(np.concatenate(list(file.chunks(10))).mean(axis=1), file.rate, RATE)
    signal, length = encoder.get_inputs()
    is_nemo = signal.name == "audio_signal"  # NeMo puts time last
    if is_nemo:
        metadata = encoder.get_modelmeta().custom_metadata_map
        extract = gigaam_features if metadata.get("is_giga_am") == "1" else nemo_features
        # sherpa-onnx's exports state it. NeMo's own do not, and then its default is taken.
        features = normalised(extract(wave, signal.shape[1]), metadata.get("normalize_type", "per_feature"))
        batch = features.T[None]
    else:
        features = icefall_features(wave, signal.shape[2])
        batch = features[None]
    outputs, lengths = encoder.run(None, {signal.name: batch, length.name: np.array([len(features)])})
    if is_nemo:
        outputs = outputs.swapaxes(1, 2)
    return outputs[0, : lengths[0]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("encoder", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("recordings", type=Path, nargs="+")
    args = parser.parse_args()
    session = onnxruntime.InferenceSession(args.encoder, providers=["CPUExecutionProvider"])
    np.savez(args.output, **{file.stem: encoder_outputs(session, file) for file in args.recordings})
