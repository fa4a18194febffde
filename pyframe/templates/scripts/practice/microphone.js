// Records the microphone as PCM, without the browser's speech processing, and checks the recording's level.

import { UserError } from "./api.js";
import { BYTES_PER_SAMPLE, encodeWav } from "./wav.js";

// Noise suppression treats fricatives such as /s/ as noise, and gain control changes the loudness that marks stress.
const CONSTRAINTS = { audio: { noiseSuppression: false, echoCancellation: false, autoGainControl: false } };
// Peak amplitudes: 3 steps of 16-bit PCM, -40 dB and full scale.
const SILENT_PEAK = 1e-4,
  QUIET_PEAK = 0.01,
  CLIPPED_PEAK = 0.99;
// A tap on the microphone clips fewer samples than this.
const MAX_CLIPPED_FRACTION = 0.002;
// The rest of the upload limit is for the text and the headers.
const AUDIO_FRACTION_OF_UPLOAD = 0.95;
// Speech that is still in the device's buffers when Stop is pressed arrives within this time.
const DRAIN_MILLISECONDS = 200;
const ERROR_MESSAGES = {
  NotAllowedError:
    "The microphone is blocked. Click the icon to the left of the address, allow the microphone, and press Record " +
    "again. You can also choose a file.",
  NotFoundError: "No microphone was found. Plug one in and press Record again, or choose a file.",
  NotReadableError: "The microphone cannot be opened. Close other programs that use it, and press Record again.",
};

/**
 * Start recording, and resolve to an async function that stops and returns `{ file, warning }`.
 * `onLevel(seconds, decibels)` is called for each frame that is drawn. `onEnd()` is called when the recording reaches
 * the service's `limits`, or the microphone is unplugged.
 */
export async function startRecording(limits, onLevel, onEnd) {
  // Large buffers, since a slow device drops samples from small ones.
  const context = new AudioContext({ latencyHint: "playback" }),
    blocks = [];
  let stream;
  const release = () => {
    stream?.getTracks().forEach((track) => track.stop());
    context.close();
  };
  try {
    // The microphone is opened last, so that its first samples are not lost.
    await context.audioWorklet?.addModule(new URL("capture-worklet.js", import.meta.url));
    await context.resume();
    stream = await openMicrophone();
  } catch (error) {
    release();
    throw error;
  }
  const node = new AudioWorkletNode(context, "capture", {
    numberOfOutputs: 0,
    channelCount: 1,
    channelCountMode: "explicit",
  });
  const maxSampleCount = Math.min(
    limits.max_minutes * 60 * context.sampleRate,
    (AUDIO_FRACTION_OF_UPLOAD * limits.max_megabytes * 1e6) / BYTES_PER_SAMPLE,
  );
  let sampleCount = 0,
    clippedCount = 0,
    peak = 0,
    recentPeak = 0;
  node.port.onmessage = ({ data: block }) => {
    if (sampleCount + block.length >= maxSampleCount) return onEnd();
    blocks.push(block);
    sampleCount += block.length;
    for (const sample of block) {
      recentPeak = Math.max(recentPeak, Math.abs(sample));
      clippedCount += Math.abs(sample) >= CLIPPED_PEAK;
    }
    peak = Math.max(peak, recentPeak);
  };
  stream.getAudioTracks()[0].onended = onEnd;
  context.createMediaStreamSource(stream).connect(node);
  (function drawFrame() {
    if (context.state === "closed") return;
    onLevel(sampleCount / context.sampleRate, 20 * Math.log10(Math.max(recentPeak, SILENT_PEAK)));
    recentPeak *= 0.9;
    requestAnimationFrame(drawFrame);
  })();

  return async function stopRecording() {
    await new Promise((resolve) => setTimeout(resolve, DRAIN_MILLISECONDS));
    node.port.onmessage = null;
    release();
    if (peak < SILENT_PEAK) {
      throw new UserError(
        "The microphone sent only silence. Check that it is not muted, and that the right one is chosen.",
      );
    }
    return { file: encodeWav(blocks, context.sampleRate), warning: describeLevel(peak, clippedCount / sampleCount) };
  };
}

async function openMicrophone() {
  if (!navigator.mediaDevices) {
    throw new UserError(
      "The browser opens the microphone only over HTTPS or on this computer's own address. " +
        "Start pyframe serve with --cert and --key, or choose a file.",
    );
  }
  return navigator.mediaDevices.getUserMedia(CONSTRAINTS).catch((error) => {
    throw new UserError(ERROR_MESSAGES[error.name] ?? `The microphone cannot be opened: ${error.message}`);
  });
}

function describeLevel(peak, clippedFraction) {
  if (peak < QUIET_PEAK) return "That was very quiet. Move closer to the microphone, or speak up.";
  if (clippedFraction > MAX_CLIPPED_FRACTION) return "That was too loud for the microphone. Move back a little.";
  return null;
}
