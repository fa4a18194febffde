"""The time grid: every frame and segment boundary is a multiple of a 10 ms tick of 16 kHz audio."""

#: The sampling rate in Hz: that of Whisper's encoder, TIMIT and LibriSpeech.
RATE = 16000
#: A tick is 10 ms, the usual frame shift of speech features.
SAMPLES_PER_TICK = 160
TICKS_PER_SECOND = 100


def convert_to_ticks(seconds: float) -> int:
    """Return the index of the tick nearest to the time `seconds`."""
    return round(seconds * TICKS_PER_SECOND)
