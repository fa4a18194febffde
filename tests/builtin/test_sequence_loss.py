"""The loss of the `sequence` detector, against an exhaustive sum."""

from itertools import groupby, product

import numpy as np
import pytest

from pyframe.plugin import UNLABELLED


def test_sequence_loss_matches_the_sum_over_paths_of_each_labelled_run():
    import torch

    from pyframe.builtin.detectors.network_training import compute_sequence_loss

    runs = {(1, 2): range(3), (): range(4, 5), (2,): range(6, 8)}
    labels = torch.tensor([0, 1, 1, 1, 2, UNLABELLED, *[UNLABELLED] * 2, 0, 0, *[UNLABELLED] * 2, 2, 2, 2, 0])
    logits = torch.randn(8, 3, generator=torch.Generator().manual_seed(0))
    posteriors, expected = logits.softmax(dim=1).numpy(), 0
    for phones, steps in runs.items():
        paths = (p for p in product(range(3), repeat=len(steps)) if tuple(k for k, _ in groupby(p) if k) == phones)
        expected -= np.log(sum(posteriors[steps, path].prod() for path in paths))
    assert compute_sequence_loss(logits.repeat_interleave(2, dim=0), labels).item() == pytest.approx(
        expected / 6, rel=1e-5
    )
