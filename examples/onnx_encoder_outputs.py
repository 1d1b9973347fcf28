"""Run the encoder of an icefall or NeMo export on recordings, and save its outputs for `phonebeam transducer`.

    python examples/onnx_encoder_outputs.py EXPORT/encoder.onnx outputs.npz first.wav second.flac
    phonebeam transducer outputs.npz --model EXPORT

An icefall encoder needs `pip install kaldi-native-fbank`. Streaming encoders, which carry a state, are not covered.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import soxr

from phonebeam.audio import AudioFile

RATE = 16_000


def icefall_features(wave: Any, bands: int) -> Any:
    """[frames, bands]"""
    from kaldi_native_fbank import FbankOptions, OnlineFbank

    options = FbankOptions()
    options.frame_opts.dither = 0
    options.frame_opts.snip_edges = False
    options.mel_opts.num_bins = bands
    options.mel_opts.high_freq = -400
    bank = OnlineFbank(options)
    bank.accept_waveform(RATE, wave)
    bank.input_finished()
    return np.stack([bank.get_frame(frame) for frame in range(bank.num_frames_ready)])


def nemo_features(wave: Any, bands: int) -> Any:
    """[frames, bands]"""
    from transformers import ParakeetFeatureExtractor

    extracted = ParakeetFeatureExtractor(feature_size=bands)(wave, sampling_rate=RATE, return_tensors="pt")  # type: ignore[no-untyped-call]
    return extracted["input_features"][extracted["attention_mask"].bool()].numpy()


def encoder_outputs(encoder: Any, recording: Path) -> Any:
    """[frames, width]"""
    file = AudioFile(recording)
    wave = soxr.resample(np.concatenate(list(file.chunks(10))).mean(axis=1), file.rate, RATE)
    signal, length = encoder.get_inputs()
    is_nemo = signal.name == "audio_signal"  # NeMo puts time last
    if is_nemo:
        features = nemo_features(wave, signal.shape[1])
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
