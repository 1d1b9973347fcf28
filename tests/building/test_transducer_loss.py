import itertools

import pytest
import torch

from phonebeam_assets.building.transducer_loss import rnnt_loss


def test_the_loss_sums_every_alignment():
    torch.manual_seed(0)
    logits = torch.randn(3, 4, 4, 5)
    targets = torch.randint(1, 5, (3, 3))
    frames = torch.tensor([4, 2, 3])
    labels = torch.tensor([3, 2, 0])
    expected = []
    for scores, target, end, count in zip(logits.log_softmax(3), targets, frames, labels, strict=True):
        totals = []
        for times in itertools.combinations_with_replacement(range(end), count):
            emitted = sum(scores[time, index, target[index]] for index, time in enumerate(times))
            totals.append(emitted + sum(scores[now, sum(time <= now for time in times), 0] for now in range(end)))
        expected.append(-float(torch.stack(totals).logsumexp(0)))
    assert rnnt_loss(logits, targets, frames, labels, 0).tolist() == pytest.approx(expected, abs=1e-4)
