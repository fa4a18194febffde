"""A rater in the manner of GOPT (Gong et al., 2022): a Transformer over an utterance's phones predicts human scores.

A token is a phone's GOP features plus embeddings of the expected phone and its position. The loss is the sum of the
phone, word and utterance mean squared errors. Unlike GOPT, which has a [CLS] token for each utterance aspect and at
most 50 phones, this averages the phones' outputs over each word and the utterance, and encodes long input in windows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from pyframe.plugin import MAX_ASPECT_SCORE, MAX_PHONE_RATING, Rater, Ratings, ScoredUtterance

WINDOW_PHONES = 50  # GOPT's maximum sequence length
BATCH_SIZE = 25  # utterances, as in GOPT
ASPECT_SCALE = MAX_ASPECT_SCORE / MAX_PHONE_RATING  # GOPT trains every output on the phones' scale


class PhoneTransformer(nn.Module):
    """Maps each phone's `feature_count` features and id, below `phone_count`, to `output_count` values."""

    def __init__(self, feature_count: int, phone_count: int, output_count: int, width: int, depth: int) -> None:
        super().__init__()
        self.projection = nn.Linear(feature_count, width)
        self.phone_embedding = nn.Embedding.from_pretrained(torch.zeros(phone_count, width), freeze=False)
        self.position_embedding = nn.Parameter(0.02 * torch.randn(WINDOW_PHONES, width))
        layer = nn.TransformerEncoderLayer(width, 1, 4 * width, dropout=0.1, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, depth, enable_nested_tensor=False)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, output_count))

    def forward(self, inputs: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, ...]:
        """Map each utterance's `(n, feature_count)` features and `(n,)` phone ids to `(n, output_count)` values."""
        tokens = [self.projection(features) + self.phone_embedding(phones) for features, phones in inputs]
        windows = [window for item in tokens for window in item.tensor_split(-(-len(item) // WINDOW_PHONES))]
        padded = pad_sequence(windows, batch_first=True)
        is_padding = torch.arange(padded.shape[1]) >= torch.tensor([len(window) for window in windows])[:, None]
        encoded = self.encoder(padded + self.position_embedding[: padded.shape[1]], src_key_padding_mask=is_padding)
        return (MAX_PHONE_RATING + self.head(encoded[~is_padding])).split([len(item) for item in tokens])


@dataclass
class TransformerRater(Rater):
    """Predicts the phones' ratings, and every word and utterance aspect that has a training target.

    Args:
        stream: The log posteriors of the phones that the features come from.
        width: The size of a token. This default and the next are GOPT's.
        depth: The number of Transformer layers.
        step_count: The number of AdamW steps, each on `BATCH_SIZE` utterances.
        learning_rate: The peak of the one-cycle schedule.
    """

    stream: str = "phones"
    width: int = 24
    depth: int = 3
    step_count: int = 200
    learning_rate: float = 0.003

    def fit(self, utterances: Sequence[ScoredUtterance], ratings: Sequence[Ratings]) -> Self:
        """Train on `utterances` and their targets `ratings`, whose NaN values are ignored. Returns `self`."""
        self.word_aspects_ = sorted({n for r in ratings for n, v in r.words.items() if np.isfinite(v).any()})
        self.utterance_aspects_ = sorted({n for r in ratings for n, v in r.utterance.items() if np.isfinite(v)})
        features = [self._extract_features(utterance) for utterance in utterances]
        self.mean_, self.std_ = np.concatenate(features).mean(axis=0), np.concatenate(features).std(axis=0) + 1e-3
        self.phone_count_ = len(utterances[0].context.phone_set)
        inputs = [self._make_input(*pair) for pair in zip(utterances, features, strict=True)]
        targets = [self._make_targets(*pair) for pair in zip(utterances, ratings, strict=True)]

        torch.manual_seed(self.seed)
        network = self._build_network()
        optimizer = torch.optim.AdamW(network.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, self.learning_rate, total_steps=self.step_count)
        for _ in range(self.step_count):
            batch = torch.randperm(len(inputs))[:BATCH_SIZE].tolist()
            outputs = network([inputs[index] for index in batch])
            predictions = [self._pool_outputs(utterances[i], output) for i, output in zip(batch, outputs, strict=True)]
            losses = []
            for level in range(3):  # phones, words, utterances
                expected = torch.cat([targets[index][level] for index in batch])
                errors = (torch.cat([item[level] for item in predictions]) - expected)[expected.isfinite()]
                losses.append(errors.square().sum() / max(len(errors), 1))
            optimizer.zero_grad()
            torch.stack(losses).sum().backward()
            optimizer.step()
            schedule.step()
        self.state_ = network.state_dict()
        return self

    def prepare(self) -> None:
        """Build the network from the saved `state_`."""
        self._network = self._build_network().eval().requires_grad_(False)
        self._network.load_state_dict(self.state_)

    def predict(self, utterance: ScoredUtterance) -> Ratings:
        """Return the ratings of `utterance`: its phones from 0 to 2, and its words and itself from 0 to 10."""
        (output,) = self._network([self._make_input(utterance, self._extract_features(utterance))])
        phones, words, totals = (item.numpy() for item in self._pool_outputs(utterance, output))
        word_scores = dict(zip(self.word_aspects_, ASPECT_SCALE * words.T, strict=True))
        utterance_scores = dict(zip(self.utterance_aspects_, (ASPECT_SCALE * totals).tolist(), strict=True))
        return Ratings(phones, word_scores, utterance_scores)

    def _build_network(self) -> PhoneTransformer:
        output_count = 1 + len(self.word_aspects_) + len(self.utterance_aspects_)
        return PhoneTransformer(len(self.mean_), self.phone_count_, output_count, self.width, self.depth)

    def _extract_features(self, utterance: ScoredUtterance) -> np.ndarray:
        """Return a row for each phone: mean log posteriors, their ratios to the expected one, log length, score."""
        segments = utterance.segments
        log_posteriors = segments.pooled(self.stream)
        log_ratios = log_posteriors - np.take_along_axis(log_posteriors, segments.phone[:, None], axis=1)
        return np.column_stack([log_posteriors, log_ratios, np.log(segments.length), utterance.scores])

    def _make_input(self, utterance: ScoredUtterance, features: np.ndarray) -> tuple[Tensor, Tensor]:
        return torch.tensor((features - self.mean_) / self.std_).float(), torch.tensor(utterance.context.phone).long()

    def _make_targets(self, utterance: ScoredUtterance, ratings: Ratings) -> list[Tensor]:
        """Return the targets in the layout of `_pool_outputs`, with NaN for an absent aspect."""
        words = np.empty((len(utterance.context.words), len(self.word_aspects_)))
        for column, name in enumerate(self.word_aspects_):
            words[:, column] = ratings.words.get(name, np.nan)
        totals = np.array([ratings.utterance.get(name, np.nan) for name in self.utterance_aspects_])
        return [torch.tensor(item).float() for item in (ratings.phones, words / ASPECT_SCALE, totals / ASPECT_SCALE)]

    def _pool_outputs(self, utterance: ScoredUtterance, output: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Average the phones' `output` to shapes `(phones,)`, `(words, word_aspects)` and `(utterance_aspects,)`."""
        phones, words, totals = output.split([1, len(self.word_aspects_), len(self.utterance_aspects_)], dim=1)
        word_index = torch.tensor(utterance.context.word_index).long()
        lengths = word_index.bincount()[:, None]
        word_sums = torch.zeros(len(lengths), words.shape[1]).index_add(0, word_index, words)
        return phones[:, 0], word_sums / lengths, totals.mean(dim=0)
