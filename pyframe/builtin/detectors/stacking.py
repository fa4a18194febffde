"""Stacked frames, the input of the networks of Shahin et al."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

#: Each layer's matrix and bias.
Layers = list[tuple[np.ndarray, np.ndarray]]


def stack_frames(padded: np.ndarray, context: int) -> np.ndarray:
    """Join each frame to its neighbours. A width of 78 and a context of 4 give the paper's 702 inputs.

    Args:
        padded: Shape `(frame_count + 2 * context, width)`.
        context: The number of frames on either side.

    Returns:
        A view of shape `(frame_count, (2 * context + 1) * width)`.
    """
    width = padded.shape[1]
    return sliding_window_view(padded.ravel(), (2 * context + 1) * width)[::width]
