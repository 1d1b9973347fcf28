"""Tiny transducers and LMs whose scores depend on the whole history, and an exact dynamic program."""

import math
from collections import defaultdict

import numpy as np
import torch
from torch import nn

ROWS = 101
EXHAUSTIVE = {"beam_size": 10_000, "beam_threshold": math.inf, "aes_margin": math.inf, "n_best": 10_000}


class Table:
    """Looks up a hash of the history in a random table."""

    def __init__(self, seed, width, tokens=("a", "<blank>", "b"), blank=1, device="cpu"):
        self.tokens = tokens
        self.blank = blank
        self.device = device
        self.table = torch.randn(ROWS, width, generator=torch.Generator().manual_seed(seed)).to(device)
        self.calls = 0

    def initial_state(self, rows):
        return (torch.zeros(rows, dtype=torch.long, device=self.device),)

    def predict(self, tokens, state):
        self.calls += 1
        state = (state[0] * 7 + tokens + 1) % ROWS
        return self.table[state], (state,)

    def after(self, history):
        row = 0
        for token in (self.blank, *history):
            row = (row * 7 + token + 1) % ROWS
        return self.table[row].cpu().double()


class StubLm(Table):
    def __init__(self, seed, **details):
        super().__init__(seed, 3, **details)
        self.table[:, self.blank] = -math.inf
        self.table = self.table.log_softmax(1)


class StubTransducer(Table):
    def __init__(self, seed, durations=(), **details):
        super().__init__(seed, 3 + len(durations), **details)
        self.durations = durations

    def project(self, outputs):
        return 0.5 * outputs + 0.3

    def joint(self, frames, prediction):
        return 2 * torch.tanh(frames + prediction)


class Scripted:
    """Each frame holds its logits. A label is never followed by itself or by one of its `rivals`."""

    def __init__(self, tokens, durations=(), rivals=()):
        self.tokens = ("<blank>", *tokens)
        self.blank = 0
        self.durations = durations
        self.banned = torch.eye(len(self.tokens), len(self.tokens) + len(durations))
        self.banned[0] = 0
        for first, second in (map(self.tokens.index, pair) for pair in rivals):
            self.banned[first, second] = 1
            self.banned[second, first] = 1

    def initial_state(self, rows):
        return ()

    def predict(self, tokens, state):
        return self.banned[tokens], ()

    def joint(self, frames, prediction):
        return frames - 100 * prediction

    def frames(self, *script):
        """Each step is {token or duration: logit}; blank has 0 and the rest -20."""
        names = [*self.tokens, *self.durations]
        return torch.tensor([[({"<blank>": 0.0} | step).get(name, -20.0) for name in names] for step in script])


def exact_scores(model, outputs, options, lm=None, lodr_lm=None):
    """Every transcript's score, straight from the formulas."""
    merge = np.logaddexp if options.log_add else max
    alpha = options.lm_alpha if lm else 0
    on_blank = alpha if options.blank_scoring == "scaled" else 0
    labels = [token for token in range(3) if token != model.blank]
    outputs = outputs.cpu().double()
    end = len(outputs)
    reached = defaultdict(dict, {(0, 0): {(): 0.0}})

    def reach(frame, count, history, score):
        cell = reached[(frame, count) if frame < end else (end, 0)]
        cell[history] = merge(cell.get(history, -math.inf), score)

    for frame in range(end):
        for count in range(options.tokens_per_frame + 1):
            for history, score in reached[frame, count].items():
                logits = model.joint(model.project(outputs[frame]), model.after(history))
                own = logits[:3].log_softmax(0).tolist()
                lasts = list(zip(model.durations, logits[3:].log_softmax(0).tolist(), strict=True))
                internal = model.joint(model.project(0 * outputs[frame]), model.after(history))
                for frames, cost in lasts or [(1, 0)]:
                    reach(frame + max(frames, 1), 0, history, score + (1 + on_blank) * own[model.blank] + cost)
                for token in labels if count < options.tokens_per_frame else ():
                    gain = own[token] + on_blank * math.log(1 - math.exp(own[model.blank]))
                    gain += alpha * float(lm.after(history)[token]) if lm else 0
                    if options.lm_type == "ilme":
                        gain -= options.lm_beta * float(internal[token] - internal[labels].logsumexp(0))
                    if options.lm_type == "lodr":
                        gain -= options.lm_beta * float(lodr_lm.after(history)[token])
                    for frames, cost in lasts or [(0, 0)]:
                        reach(frame + frames, 0 if frames else count + 1, (*history, token), score + gain + cost)
    return {
        " ".join(model.tokens[token] for token in history): score / (len(history) + 1 if options.score_norm else 1)
        for history, score in reached[end, 0].items()
    }


TOKENS = ["▁a", "▁b", "c", "d", "<pad>", "<blank>"]


class Plain(nn.Module):
    """The usual network from torch's own layers, on the seam."""

    tokens = TOKENS
    blank = 5

    def __init__(self, stateless=False):
        super().__init__()
        torch.manual_seed(0)
        self.embedding = nn.Embedding(6, 8)
        if stateless:
            self.context = nn.Conv1d(8, 8, 2, groups=2, bias=False)
        else:
            self.lstm = nn.LSTM(8, 8, 2, batch_first=True)
        self.prediction_projection = nn.Linear(8, 7)
        self.encoder_projection = nn.Linear(4, 7)
        self.output = nn.Linear(7, 6)
        self.eval()

    def initial_state(self, rows):
        return (torch.zeros(rows, 8),) if hasattr(self, "context") else (torch.zeros(rows, 2, 8),) * 2

    def predict(self, tokens, state):
        embedded = self.embedding(tokens)
        if hasattr(self, "context"):
            return self.context(torch.stack([state[0], embedded], 2))[:, :, 0].relu(), (embedded,)
        outputs, state = self.lstm(embedded[:, None], tuple(part.transpose(0, 1).contiguous() for part in state))
        return outputs[:, 0], tuple(part.transpose(0, 1) for part in state)

    def joint(self, frames, prediction):
        return self.output(torch.tanh(self.encoder_projection(frames) + self.prediction_projection(prediction)))


def rows_along(lm, tokens):
    state = lm.initial_state(1)
    rows = []
    for token in (0, *tokens):
        scores, state = lm.predict(torch.tensor([token]), state)
        rows.append(scores[0].double().numpy())
    return np.array(rows)
