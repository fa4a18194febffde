// Encodes 16-bit PCM WAV. A lossy codec, which is all that MediaRecorder offers everywhere, would change verdicts.

export const HEADER_BYTES = 44,
  BYTES_PER_SAMPLE = 2;

/** Return a mono WAV File of `blocks`, an array of Float32Array with samples from -1 to 1 at `sampleRate` Hz. */
export function encodeWav(blocks, sampleRate) {
  const dataBytes = BYTES_PER_SAMPLE * blocks.reduce((count, block) => count + block.length, 0);
  const view = new DataView(new ArrayBuffer(HEADER_BYTES + dataBytes));
  let offset = 0;
  const writeText = (text) => [...text].forEach((character) => view.setUint8(offset++, character.charCodeAt(0)));
  const writeInt16 = (value) => {
    view.setInt16(offset, value, true);
    offset += 2;
  };
  const writeUint32 = (value) => {
    view.setUint32(offset, value, true);
    offset += 4;
  };

  writeText("RIFF");
  writeUint32(HEADER_BYTES - 8 + dataBytes);
  writeText("WAVEfmt ");
  writeUint32(16); // the size of this chunk
  writeInt16(1); // integer PCM
  writeInt16(1); // channel count
  writeUint32(sampleRate);
  writeUint32(sampleRate * BYTES_PER_SAMPLE);
  writeInt16(BYTES_PER_SAMPLE);
  writeInt16(8 * BYTES_PER_SAMPLE);
  writeText("data");
  writeUint32(dataBytes);
  for (const block of blocks) {
    for (const sample of block) writeInt16(Math.max(-32768, Math.min(32767, Math.round(sample * 32768))));
  }
  return new File([view], "recording.wav", { type: "audio/wav" });
}
