"""The built-in features against SciPy and transformers, and the chunking of long recordings."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, signal

from pyframe.audio.preprocessing import MAX_CHUNK_TICKS, PreprocessedAudio
from pyframe.builtin import onnx_graph
from pyframe.builtin.features.spectra import Fbank, Mfcc, compute_power_spectrum
from pyframe.builtin.features.whisper import WhisperEncoder

RABBIT = soundfile.read(Path(__file__).parents[2] / "examples" / "rabbit.wav", dtype="float32")[0]
CHUNK = PreprocessedAudio.from_samples(RABBIT).extract_chunk(0)


def test_power_spectrum_matches_scipy():
    transform = signal.ShortTimeFFT.from_window("hann", 16000, 400, 240)
    expected = transform.spectrogram(CHUNK, p0=0, p1=len(CHUNK) // 160, padding="even").T
    np.testing.assert_allclose(compute_power_spectrum(CHUNK, centre=0), expected, rtol=1e-2, atol=1e-6)


def test_cepstra_are_the_cosine_transform_of_the_filterbank():
    fbank, mfcc = Fbank().extract(CHUNK), Mfcc().extract(CHUNK)
    assert fbank.shape == (len(CHUNK) // 160, 78) and mfcc.shape == (len(fbank), 39)
    np.testing.assert_allclose(mfcc[:, 1:13], fft.dct(fbank[:, :26], norm="ortho")[:, 1:13], atol=1e-3)
    np.testing.assert_allclose(fbank[2:-2, 26], signal.savgol_filter(fbank[:, 0], 5, 1, deriv=1)[2:-2], atol=1e-4)


@pytest.mark.parametrize(
    ("quantised", "min_correlation"), [(True, 0.97), (False, 0.999)], ids=["int8", "float, as on a GPU"]
)
def test_encoder_matches_transformers(quantised, min_correlation, monkeypatch, tmp_path):
    transformers = pytest.importorskip("transformers")
    import torch

    monkeypatch.setenv("PYFRAME_CACHE", str(tmp_path))
    graph_class = onnx_graph.Graph
    monkeypatch.setattr(onnx_graph, "Graph", lambda **_: graph_class(quantised=quantised))
    encoder = WhisperEncoder(layers=[4])
    encoder.prepare()
    audio = np.resize(CHUNK, 30 * 16000)  # the one length that transformers takes
    mel = transformers.WhisperFeatureExtractor()(audio, sampling_rate=16000, return_tensors="pt").input_features
    with torch.no_grad():
        reference = transformers.WhisperModel.from_pretrained(encoder.model).encoder(mel, output_hidden_states=True)
    expected = torch.nn.functional.layer_norm(reference.hidden_states[4][0], [512]).numpy()
    assert np.mean(encoder.extract(audio) * expected) > min_correlation


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(1, 8)), min_size=1, max_size=4))
def test_chunks_cover_every_sound_and_no_long_silence(parts):
    audio = np.concatenate([np.append(np.zeros(16000 * gap, np.float32), np.tile(RABBIT, n)) for gap, n in parts])
    preprocessed = PreprocessedAudio.from_samples(audio)
    loud = np.flatnonzero(np.abs(audio[: len(audio) // 160 * 160]).reshape(-1, 160).max(axis=1) > 0.05)
    assert (
        np.isin(loud, preprocessed.tick_indices).all()
        and np.diff(preprocessed.chunk_boundaries).max() <= MAX_CHUNK_TICKS
    )
    assert len(preprocessed.tick_indices) <= sum(n * len(RABBIT) // 160 + 50 for _, n in parts)
    assert (
        0
        <= sum(len(preprocessed.extract_chunk(n)) for n in range(preprocessed.chunk_count)) // 160
        - len(preprocessed.tick_indices)
        < 4
    )
