"""Whisper's encoder in torch, for fine-tuning. Its parameters have the names of the pretrained file."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

#: The usual rate in fine-tuning a Transformer.
_DROPOUT = 0.1


class _Attention(nn.Module):
    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.q_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(3))
        self.k_proj, self.head_count = nn.Linear(width, width, bias=False), head_count

    def forward(self, x: torch.Tensor, frame_mask: torch.Tensor) -> torch.Tensor:
        layers = self.q_proj, self.k_proj, self.v_proj
        query, key, value = (layer(x).unflatten(2, (self.head_count, -1)).transpose(1, 2) for layer in layers)
        attended = functional.scaled_dot_product_attention(query, key, value, frame_mask[:, None, None])
        return self.out_proj(attended.transpose(1, 2).flatten(2))


class _Block(nn.Module):
    def __init__(self, width: int, hidden_width: int, head_count: int) -> None:
        super().__init__()
        self.self_attn, self.self_attn_layer_norm = _Attention(width, head_count), nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, hidden_width), nn.Linear(hidden_width, width)
        self.final_layer_norm, self.dropout = nn.LayerNorm(width), nn.Dropout(_DROPOUT)

    def forward(self, x: torch.Tensor, frame_mask: torch.Tensor) -> torch.Tensor:
        x = x + self.dropout(self.self_attn(self.self_attn_layer_norm(x), frame_mask))
        return x + self.dropout(self.fc2(functional.gelu(self.fc1(self.final_layer_norm(x)))))


class Encoder(nn.Module):
    """What `EncoderBuilder` runs, from the pretrained `weights`. The other arguments are as for its `add_encoder`."""

    def __init__(
        self, weights: dict[str, torch.Tensor], layers: Sequence[int], head_count: int, pool_after: int
    ) -> None:
        super().__init__()
        (width, band_count, _), hidden_width = weights["conv1.weight"].shape, len(weights["layers.0.fc1.bias"])
        self.conv1 = nn.Conv1d(band_count, width, 3, padding=1)
        self.conv2 = nn.Conv1d(width, width, 3, stride=2, padding=1)
        self.embed_positions = nn.Embedding(len(weights["embed_positions.weight"]), width).requires_grad_(False)
        self.layers = nn.ModuleList(_Block(width, hidden_width, head_count) for _ in range(max(layers)))
        self.load_state_dict({name: weights[name] for name in self.state_dict()})
        self.output_layers, self.pool_after, self.output_width = layers, pool_after, width * len(layers)

    def forward(self, mel: torch.Tensor, tick_mask: torch.Tensor) -> torch.Tensor:
        """Encode `mel`, shape `(clips, ticks, bands)`, in which `tick_mask` is False for padding.

        Returns:
            Shape `(clips, frames, output_width)`.
        """
        x = functional.gelu(self.conv2(functional.gelu(self.conv1(mel.mT)))).mT
        x, frame_mask, states = x + self.embed_positions.weight[: x.shape[1]], tick_mask[:, ::2], []
        for number, block in enumerate(self.layers, 1):
            states.append(x := block(x, frame_mask))
            if number == self.pool_after:
                x, frame_mask = x.unflatten(1, (-1, 2)).mean(dim=2), frame_mask[:, ::2]
        return torch.cat([functional.layer_norm(states[n - 1], x.shape[2:]) for n in self.output_layers], dim=2)
