// Plays intervals of a recording. Web Audio plays a phone to the sample, which an <audio> element cannot.
// The audio is in the recording's `.passage` elements, and each is decoded when it is played.

// Long enough to prevent a click at each boundary, and far shorter than a phone.
const FADE_SECONDS = 0.004;
// Time for the audio thread to receive the schedule.
const LATENCY_SECONDS = 0.02;
// Times in the markup are rounded to milliseconds.
const TIME_TOLERANCE = 0.002;
let context, current;

/** Stop what is playing, if anything. */
export function stopPlayback() {
  const stopped = current;
  current = null;
  stopped?.button?.classList.remove("playing");
  stopped?.sources.forEach((source) => source.stop());
  stopped?.cursor?.remove();
}

/**
 * Play the seconds `start` to `end` of the element `recording`, and highlight `button`, if any, meanwhile.
 * Time that no passage covers is silent. Resolves to whether it played to the end.
 */
export async function playInterval(recording, start, end, button) {
  stopPlayback();
  const playback = (current = { button, sources: [] });
  const passages = findPassages(recording, start, end);
  if (!passages.length) return false;
  context ??= new AudioContext();
  const [buffers] = await Promise.all([Promise.all(passages.map(decodePassage)), context.resume()]);
  if (current !== playback) return false;

  const origin = context.currentTime + LATENCY_SECONDS - start;
  let position = start;
  passages.forEach((passage, index) => {
    const from = Math.max(position, passage.dataset.start);
    position = Math.max(Math.min(end, passage.dataset.end), from + 2 * FADE_SECONDS);
    playback.sources.push(scheduleBuffer(buffers[index], origin + from, from - passage.dataset.start, position - from));
  });
  button?.classList.add("playing");
  const getTime = () => Math.max(context.currentTime - origin, start);
  animateCursor(playback, passages[0], getTime);
  highlightWords(playback, recording, start, end, getTime);
  await new Promise((resolve) => (playback.sources.at(-1).onended = resolve));
  if (current !== playback) return false;
  stopPlayback();
  return true;
}

/**
 * Play `first` and the shown passages after it, without the gaps and overlaps between them.
 * `ownButton` is highlighted meanwhile. Without one, the page follows each passage's button.
 */
export async function playPassages(first, ownButton) {
  let position = 0;
  for (let passage = first; passage; passage = passage.nextElementSibling) {
    const button = ownButton ?? passage.querySelector(".play");
    if (!button || passage.hidden || !(position < passage.dataset.end)) continue;
    if (!ownButton && passage !== first) passage.scrollIntoView({ block: "nearest", behavior: "smooth" });
    const start = Math.max(position, passage.dataset.start);
    position = Number(passage.dataset.end);
    if (!(await playInterval(passage.closest("article"), start, position, button))) return;
  }
}

/** Return a passage that contains the interval, or else all that overlap it. */
function findPassages(recording, start, end) {
  const overlapping = [...recording.querySelectorAll(".passage[data-sound]")].filter(
    ({ dataset }) => dataset.start < end && dataset.end > start,
  );
  const container = overlapping.find(
    ({ dataset }) => dataset.start <= start + TIME_TOLERANCE && dataset.end >= end - TIME_TOLERANCE,
  );
  return container ? [container] : overlapping;
}

function decodePassage(passage) {
  const bytes = Uint8Array.from(atob(passage.dataset.sound.split(",")[1]), (character) => character.charCodeAt(0));
  return context.decodeAudioData(bytes.buffer);
}

function scheduleBuffer(buffer, time, offset, duration) {
  const volume = new GainNode(context, { gain: 0 });
  volume.gain.setValueAtTime(0, time).linearRampToValueAtTime(1, time + FADE_SECONDS);
  volume.gain.setValueAtTime(1, time + duration - FADE_SECONDS).linearRampToValueAtTime(0, time + duration);
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(volume).connect(context.destination);
  source.start(time, offset, duration);
  return source;
}

/** Move a cursor over the spectrogram of `passage`, and keep it in view. */
function animateCursor(playback, passage, getTime) {
  const timeline = passage.querySelector(".timeline");
  if (!timeline) return;
  const viewport = timeline.parentElement,
    { start, end } = passage.dataset;
  playback.cursor = timeline.appendChild(Object.assign(document.createElement("div"), { className: "cursor" }));
  (function drawFrame() {
    if (current !== playback) return;
    const x = Math.min((getTime() - start) / (end - start), 0.995) * timeline.clientWidth;
    playback.cursor.style.left = `${x}px`;
    if (x < viewport.scrollLeft || x > viewport.scrollLeft + viewport.clientWidth - 30) viewport.scrollLeft = x - 30;
    requestAnimationFrame(drawFrame);
  })();
}

/** Highlight each word of the marked text while it is heard. */
function highlightWords(playback, recording, start, end, getTime) {
  const words = [...recording.querySelectorAll(".prompt [data-play]")]
    .map((element) => [element, ...element.dataset.play.split(" ").map(Number)])
    .filter(([, wordStart, wordEnd]) => wordStart < end && wordEnd > start);
  (function drawFrame() {
    const time = current === playback ? getTime() : NaN;
    for (const [element, wordStart, wordEnd] of words)
      element.classList.toggle("audible", wordStart <= time && time < wordEnd);
    if (current === playback) requestAnimationFrame(drawFrame);
  })();
}

addEventListener("keydown", (event) => event.key === "Escape" && stopPlayback());
// An element with data-play="START END" plays those seconds of the <article> that contains it.
addEventListener("click", (event) => {
  const button = event.target.closest("[data-play]");
  if (!button) return;
  const recording = button.closest("article");
  if (button.matches(".play.playing")) stopPlayback();
  else if (button.matches(".passage .play")) playPassages(button.closest(".passage"));
  else if (button.matches(".play")) playPassages(recording.querySelector(".passage"), button);
  else playInterval(recording, ...button.dataset.play.split(" ").map(Number), button);
});
