"""Compare greedy search with ALSD++ and three kinds of LM fusion, on the bundled RNN-T's sample."""

from phonebeam.training import evaluate
from phonebeam.transducer import TransducerDecoder, read_transducer_file, sample_file

utterances, model = read_transducer_file(sample_file())
decoders = {"greedy": TransducerDecoder.load(model, search="greedy")}
for lm_type in ("shallow", "ilme", "lodr"):
    decoders[lm_type] = TransducerDecoder.load(model, lm="bundled-ngram", lm_type=lm_type)

for name, decoder in decoders.items():
    print(f"{name:<8} WER {evaluate(decoder, utterances).wer:4.1f}%  {decoder.decode(utterances[0].logits).text}")
