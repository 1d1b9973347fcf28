"""ONNX exports: against the torch model that they came from, and against other projects' readers."""

import itertools
import pickle
import runpy
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnx
import onnx_asr
import onnxruntime
import pytest
import sherpa_onnx
import soundfile
import torch
from onnx import TensorProto, helper
from torch import nn
from transformers import ParakeetFeatureExtractor

from onnx_exports import add_int8_twin, export, export_icefall, export_nemo, nemo_order
from phonebeam import LogitsError, ModelError
from phonebeam.audio import sample_clips
from phonebeam.io.tensor_file import Weights
from phonebeam.neural import onnx_graph
from phonebeam.training import evaluate
from phonebeam.transducer import (
    TransducerDecoder,
    load_export,
    load_transducer,
    read_transducer_file,
    sample_file,
    train_token_lm,
)
from phonebeam.transducer.network import Network
from phonebeam_app.cli import main

pytestmark = pytest.mark.slow

LETTERS = ["▁a", "▁b", "c", "d", "e", "▁f"]
WIDTH = 12
EXAMPLE = str(Path(__file__).parents[2] / "examples" / "onnx_encoder_outputs.py")
KINDS = ["icefall", "split", "fused", "split TDT", "fused TDT"]
FRAMES = [2 * torch.randn(length, WIDTH, generator=torch.Generator().manual_seed(length)) for length in (25, 7, 16)]


def random_network(kind):
    torch.manual_seed(1)
    durations = (0, 1, 2) if "TDT" in kind else ()
    parts = {"embedding": nn.Embedding(7, 8), "prediction_projection": nn.Linear(8, WIDTH)}
    parts["output"] = nn.Linear(WIDTH, 7 + len(durations))
    if kind == "icefall":
        parts["context"] = nn.Conv1d(8, 8, 2, groups=2, bias=False)
        tokens = ["<blk>", *LETTERS]
        blank = 0
    else:
        parts |= {"lstm": nn.LSTM(8, 8, 2), "encoder_projection": nn.Linear(WIDTH, WIDTH)}
        tokens = [*LETTERS, "<blk>"]
        blank = 6
    weights = {name: 3 * tensor for name, tensor in nn.ModuleDict(parts).state_dict().items()}
    weights["output.bias"][blank] += 2
    return Network(Weights(weights), tokens, blank, durations, "tanh").eval()


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    made = {kind: (random_network(kind), tmp_path_factory.mktemp("export")) for kind in KINDS}
    for kind, (network, folder) in made.items():
        if kind == "icefall":
            export_icefall(network, folder)
        else:
            export_nemo(network, folder, fused="fused" in kind)
    return made


@pytest.fixture
def copy_of(exports, tmp_path):
    return lambda kind: shutil.copytree(exports[kind][1], tmp_path / "export")


def scores_of(results):
    return [{entry.text: entry.score for entry in result.nbest} for result in results]


@pytest.mark.parametrize("kind", KINDS)
def test_every_search_and_fusion_gives_the_torch_models_list(exports, kind):
    network, folder = exports[kind]
    ours = load_transducer(network)
    exported = load_transducer(folder)
    assert exported.durations == ours.durations and exported.network.takes_batches
    lms = {name: train_token_lm(["ac bd", "f a be"], ours.pieces, "bigram") for name in ("lm", "lodr_lm")}
    for search, lm_type in itertools.product(["greedy", "alsd", "aes"], ["shallow", "ilme", "lodr"]):
        expected, found = (
            TransducerDecoder.load(model, search=search, lm_type=lm_type, **lms).decode_batch(FRAMES, hotwords=["bc"])
            for model in (ours, exported)
        )
        assert expected[0].text
        for wanted, got in zip(scores_of(expected), scores_of(found), strict=True):
            assert got == pytest.approx(wanted, abs=1e-3)


def test_the_bundled_model_in_eight_bits_keeps_its_accuracy_and_its_defaults(tmp_path):
    model = load_transducer()
    sample, _ = read_transducer_file(sample_file())
    export_nemo(model.network, tmp_path)
    for name in ("decoder.onnx", "joiner.onnx"):
        add_int8_twin(tmp_path / name)
    ours, exact, rounded = map(TransducerDecoder.load, (model, tmp_path, tmp_path / "joiner.int8.onnx"))
    assert nemo_order(model.network)[-1] == model.pieces.blank != exact.model.pieces.blank
    assert exact.options == ours.options != TransducerDecoder.load(random_network("split")).options
    own, same, near = (decoder.decode(sample[0].logits).nbest[0].score for decoder in (ours, exact, rounded))
    assert same == pytest.approx(own, abs=1e-3) and 1e-3 < abs(near - own) < 1
    assert evaluate(rounded, sample).wer <= evaluate(ours, sample).wer + 4


def test_nemos_time_last_outputs_are_taken_unless_they_are_square(exports):
    decoder = TransducerDecoder.load(exports["fused"][1])
    texts = [result.text for result in decoder.decode_batch(FRAMES)]
    padded = nn.utils.rnn.pad_sequence(FRAMES, batch_first=True).transpose(1, 2)
    assert [result.text for result in decoder.decode_batch(padded, [25, 7, 16])] == texts
    assert (
        decoder.decode(FRAMES[0].T[None]).text == pickle.loads(pickle.dumps(decoder)).decode(FRAMES[0]).text == texts[0]
    )
    with pytest.raises(LogitsError, match="which is time"):
        decoder.decode(FRAMES[0][:WIDTH])


class _Encoder(nn.Module):
    def __init__(self, time_last):
        super().__init__()
        torch.manual_seed(0)
        self.shorten = nn.Conv1d(80, WIDTH, 8, 8)
        self.time_last = time_last

    def forward(self, features, lengths):
        features = features if self.time_last else features.transpose(1, 2) / 4 + 1.5
        outputs = 6 * self.shorten(features)
        return outputs if self.time_last else outputs.transpose(1, 2), lengths // 8


def through_the_example(encoder, folder, capsys, *flags):
    with patch.object(sys, "argv", list(map(str, [EXAMPLE, encoder, folder / "outputs.npz", sample_clips()[0]]))):
        runpy.run_path(EXAMPLE, run_name="__main__")
    assert main(["transducer", str(folder / "outputs.npz"), "--model", str(folder), "--search", "greedy", *flags]) == 0
    return capsys.readouterr().out.split("\t")[1].strip()


@pytest.mark.parametrize("name", ["d", "<unk>"])
def test_the_example_and_the_command_give_sherpa_onnxs_text_for_icefall(copy_of, capsys, name):
    folder = copy_of("icefall")
    tokens = folder / "tokens.txt"
    tokens.write_text(tokens.read_text("utf-8").replace("d 4", f"{name} 4"), "utf-8")
    axes = {"x": [0, 1], "x_lens": [0], "encoder_out": [0, 1], "encoder_out_lens": [0]}
    export(_Encoder(False), folder / "encoder.onnx", [torch.zeros(1, 40, 80), torch.tensor([40])], axes)
    files = [str(next(folder.glob(f"{part}*"))) for part in ("encoder", "decoder", "joiner", "tokens")]
    theirs = sherpa_onnx.OfflineRecognizer.from_transducer(*files)
    stream = theirs.create_stream()
    stream.accept_waveform(*soundfile.read(sample_clips()[0], dtype="float32")[::-1])
    theirs.decode_stream(stream)
    text = through_the_example(files[0], folder, capsys, "--max-tokens-per-frame", "1")
    assert text == stream.result.text.strip() and len(text) > 10
    assert (name in text) == (name == "d")


def test_the_example_and_the_command_give_onnx_asrs_text_for_nemo(copy_of, capsys):
    folder = copy_of("fused TDT")
    axes = {"audio_signal": [0, 2], "length": [0], "outputs": [0, 2], "encoded_lengths": [0]}
    export(_Encoder(True), folder / "encoder-model.onnx", [torch.zeros(1, 80, 40), torch.tensor([40])], axes)
    wave, _ = soundfile.read(sample_clips()[0], dtype="float32")
    expected = onnx_asr.load_model("nemo-conformer-tdt", folder).recognize(wave)
    assert through_the_example(folder / "encoder-model.onnx", folder, capsys) == expected and len(expected) > 10


def test_the_example_normalises_nemos_features_as_the_export_says(tmp_path):
    class Unchanged(nn.Module):
        def forward(self, features, lengths):
            return features + 0, lengths + 0

    def features(**metadata):
        axes = {"audio_signal": [0, 2], "length": [0], "outputs": [0, 2], "encoded_lengths": [0]}
        export(Unchanged(), tmp_path / "encoder.onnx", [torch.zeros(1, 80, 40), torch.tensor([40])], axes, **metadata)
        return encoder_outputs(onnxruntime.InferenceSession(tmp_path / "encoder.onnx"), sample_clips()[0])

    encoder_outputs = runpy.run_path(EXAMPLE)["encoder_outputs"]
    wave, rate = soundfile.read(sample_clips()[0], dtype="float32")
    extractor = ParakeetFeatureExtractor()
    normalised = extractor(wave, sampling_rate=rate).input_features[0, :-1]
    raw = extractor._torch_extract_fbank_features(torch.tensor(np.convolve(wave, [1, -0.97])[None, :-1]).float())[
        0, :-1
    ]
    for expected, kinds in (
        (normalised, ["per_feature"]),
        (raw, ["", "NA"]),
        ((raw - raw.mean()) / raw.std(), ["all_features"]),
    ):
        for kind in kinds:
            assert np.allclose(features(normalize_type=kind), expected, atol=2e-3)
    with pytest.raises(SystemExit, match="fixed_mean"):
        features(normalize_type="{'fixed_mean': []}")


@pytest.mark.parametrize("kind", ["icefall", "split", "split TDT"])
@pytest.mark.parametrize("change", [-2, 1])
def test_another_models_tokens_are_refused(copy_of, kind, change):
    folder = copy_of(kind)
    names = [*LETTERS, "g"][: len(LETTERS) + change]
    (folder / "tokens.txt").write_text("\n".join(["<blk>", *names] if kind == "icefall" else [*names, "<blk>"]))
    with pytest.raises(ModelError, match=r"tokens are not this model's|decoder.onnx failed"):
        load_transducer(folder)


def test_a_list_without_the_blank_and_other_durations(copy_of):
    folder = copy_of("fused TDT")
    (folder / "vocab.txt").write_text("\r\n".join(LETTERS))
    (folder / "config.json").write_text('{"durations": [0, 2, 4], "subsampling_factor": 8}')
    model = load_transducer(folder)
    assert (model.pieces.blank, model.durations, model.frame_seconds) == (6, (0, 2, 4), 0.08)


def test_a_folder_that_is_not_one_export_says_why(copy_of):
    folder = copy_of("icefall")
    for file in list(folder.glob("*.onnx")):
        shutil.copy(file, str(file).replace("avg-1", "avg-2"))
    with pytest.raises(ModelError, match="several models"):
        load_transducer(folder)
    assert load_transducer(folder / "joiner-epoch-9-avg-2.onnx").frame_seconds == 0.04
    for name, message in (("tokens.txt", "needs its tokens.txt"), ("joiner*", "needs decoder")):
        for file in folder.glob(name):
            file.unlink()
        with pytest.raises(ModelError, match=message):
            load_transducer(folder)


@pytest.mark.parametrize(("name", "advice"), [("asr.nemo", "model.export"), ("epoch-30.pt", "export-onnx.py")])
def test_a_checkpoint_gets_the_way_to_export_it(tmp_path, name, advice):
    (tmp_path / name).write_bytes(b"PK")
    for source in (tmp_path, tmp_path / name):
        with pytest.raises(ModelError, match=advice):
            load_transducer(source)


def with_joiner_nodes(folder, nodes, initializers=()):
    """The joiner also runs these nodes, whose output is called `extra`."""
    [file] = folder.glob("joiner*")
    model = onnx.load(file)
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(initializers)
    model.graph.output.append(helper.make_tensor_value_info("extra", TensorProto.FLOAT, None))
    file.write_bytes(model.SerializeToString())
    return sorted(folder.iterdir())


def test_a_graph_reads_no_other_file_and_loads_no_operator(copy_of, tmp_path):
    folder = copy_of("icefall")
    (tmp_path / "private.bin").write_bytes(bytes(4))
    outside = TensorProto(name="outside", data_type=TensorProto.FLOAT, dims=[1], data_location=TensorProto.EXTERNAL)
    outside.external_data.add(key="location", value=str(tmp_path / "private.bin"))
    branch = helper.make_graph([helper.make_node("Constant", [], ["x"], value=outside)], "branch", [], [])
    [file] = folder.glob("joiner*")
    original = file.read_bytes()
    for node, message in (
        (helper.make_node("If", ["c"], ["extra"], then_branch=branch, else_branch=branch), "another file"),
        (helper.make_node("Mine", ["logit"], ["extra"], domain="my.ops"), "custom operator 'Mine'"),
        (helper.make_node("EPContext", ["logit"], ["extra"], domain="com.microsoft"), "custom operator"),
    ):
        file.write_bytes(original)
        with pytest.raises(ModelError, match=message):
            load_export(with_joiner_nodes(folder, [node]))
    file.write_bytes(original[: len(original) // 2])
    with pytest.raises(ModelError, match="truncated"):
        load_transducer(folder)


@pytest.mark.parametrize("isolated", [False, True])
def test_an_endless_graph_is_stopped(copy_of, monkeypatch, isolated):
    def value(name, kind):
        return helper.make_tensor_value_info(name, kind, None if kind == TensorProto.FLOAT else [])

    body = helper.make_graph(
        [helper.make_node("Identity", ["goes"], ["goes_on"]), helper.make_node("Neg", ["x"], ["y"])],
        "body",
        [value("turn", TensorProto.INT64), value("goes", TensorProto.BOOL), value("x", TensorProto.FLOAT)],
        [value("goes_on", TensorProto.BOOL), value("y", TensorProto.FLOAT)],
    )
    loop = helper.make_node("Loop", ["", "yes", "logit"], ["extra"], body=body)
    files = with_joiner_nodes(copy_of("icefall"), [loop], [helper.make_tensor("yes", TensorProto.BOOL, [], [True])])
    monkeypatch.setattr(onnx_graph, "MAX_SECONDS", 4 if isolated else 0.5)
    with pytest.raises(ModelError, match=r"joiner.* takes far too long"):
        load_export(files, isolated=isolated)


def test_a_graph_cannot_fill_the_memory(copy_of):
    size = helper.make_tensor("size", TensorProto.INT64, [1], [10**9])
    files = with_joiner_nodes(copy_of("icefall"), [helper.make_node("ConstantOfShape", ["size"], ["extra"])], [size])
    with pytest.raises(ModelError, match="memory"):
        load_export(files)


def test_isolated_graphs_and_single_rows_give_the_same(exports):
    folder = exports["split TDT"][1]
    isolated = load_export(sorted(folder.iterdir()), isolated=True)
    single = load_transducer(folder)
    single.network.takes_batches = False
    expected, *others = (
        scores_of(TransducerDecoder.load(one).decode_batch(FRAMES)) for one in (folder, isolated, single)
    )
    for found in others:
        assert np.allclose([max(one.values()) for one in found], [max(one.values()) for one in expected])
