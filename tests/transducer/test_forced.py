import math

import pytest
import torch

from phonebeam.options.transducer import TransducerOptions
from phonebeam.transducer import load_transducer
from phonebeam.transducer.forced import Span, span_scores
from stub_transducer import StubTransducer, exact_scores


@pytest.mark.parametrize("durations", [(), (0, 1, 3), (1, 2)])
def test_given_tokens_get_the_dynamic_programs_scores(durations):
    model = StubTransducer(0, durations)
    outputs = torch.randn(3, 3 + len(durations), generator=torch.Generator().manual_seed(1))
    exact = exact_scores(model, outputs[1:], TransducerOptions(max_tokens_per_frame=3))
    texts = ["", "a", "b", "a b", "b b", "b a b"]
    spans = [Span((), tuple(map(model.tokens.index, text.split())), 1, 3) for text in texts]
    scores = span_scores(load_transducer(model), outputs, spans, math.inf, -math.inf)
    assert scores == pytest.approx([exact.get(text, -math.inf) for text in texts], abs=1e-4)


def test_a_span_follows_its_history():
    model = StubTransducer(0)
    outputs = torch.zeros(1, 3)
    spans = [Span((0, 2), (), 0, 1), Span((2,), (), 0, 1)]
    blanks = [model.joint(model.project(outputs[0]), model.after(span.history)).log_softmax(0)[1] for span in spans]
    assert span_scores(load_transducer(model), outputs, spans, 5, -25) == pytest.approx(
        list(map(float, blanks)), abs=1e-4
    )
