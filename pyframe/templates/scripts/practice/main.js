// The practice page's entry point: gets a recording from the microphone or a file, and passes it to the exercise.

import { createElement, formatTime, replaceChildren } from "../shared/dom.js";
import { stopPlayback } from "../shared/playback.js";
import { callService, UserError } from "./api.js";
import * as drill from "./drill.js";
import { startRecording } from "./microphone.js";
import * as reading from "./reading.js";

const EXERCISES = { reading, drill };
const STATUS_TEXTS = {
  opening: "Allow the microphone if the browser asks.",
  recording: "Speak now, then press Stop.",
  checking: "Checking…",
};
const getElement = (id) => document.getElementById(id);
const getMode = () => document.querySelector("[name=mode]:checked").value;
// "idle", "opening", "recording" or "checking".
let state = "idle";
let modelInfo, requestStop;

function setState(newState) {
  document.body.dataset.state = state = newState;
  const button = getElement("record");
  button.textContent = state === "recording" ? "Stop" : EXERCISES[getMode()].hasTries() ? "Try again" : "Record";
  button.ariaDisabled = state === "opening" || state === "checking"; // `disabled` would drop the keyboard focus
  getElement("mode").disabled = state !== "idle";
  getElement("live").hidden = state !== "recording";
  getElement("upload").hidden = state === "recording";
  showMessage("status", STATUS_TEXTS[state]);
}

function showMessage(id, text) {
  Object.assign(getElement(id), { textContent: text ?? "", hidden: !text });
}

function showError(error) {
  showMessage("problem", error.message);
  if (!(error instanceof UserError)) console.error(error);
}

function showMode() {
  for (const element of document.querySelectorAll("[data-mode]")) element.hidden = element.dataset.mode !== getMode();
  stopPlayback();
  showMessage("problem", null);
  setState(state);
}

/** Return the service's limits, and list its accents on the first call. */
async function loadLimits() {
  if (!modelInfo) {
    modelInfo = await callService("model");
    const { accents, default_accent: defaultAccent } = modelInfo;
    replaceChildren(
      getElement("accent"),
      accents.map((name) => createElement("option", { selected: name === defaultAccent }, name)),
    );
    getElement("accent-label").hidden = accents.length < 2;
  }
  return modelInfo.limits;
}

/** Run one try. `getAudio(limits)` resolves to `{ file, warning }`. */
async function runTry(getAudio) {
  if (state !== "idle") return;
  const exercise = EXERCISES[getMode()];
  stopPlayback();
  showMessage("problem", null);
  try {
    const fields = exercise.getFields();
    setState("checking");
    const { file, warning } = await getAudio(await loadLimits());
    showMessage("problem", warning);
    await exercise.submitRecording(file, [...fields, ["accent", getElement("accent").value]]);
  } catch (error) {
    showError(error);
  }
  setState("idle");
}

async function recordAudio(limits) {
  setState("opening");
  const stopRequest = Promise.withResolvers();
  requestStop = stopRequest.resolve;
  const stopRecording = await startRecording(limits, showLevel, requestStop);
  setState("recording");
  await stopRequest.promise;
  setState("checking");
  return stopRecording();
}

function showLevel(seconds, decibels) {
  getElement("elapsed").textContent = formatTime(seconds);
  getElement("level").value = decibels;
}

function submitFile(file) {
  if (!file) return;
  runTry((limits) => {
    // A browser reports a refusal that arrives during the upload as a network error, without its message.
    if (file.size > limits.max_megabytes * 1e6)
      throw new UserError(`${file.name} is larger than the limit of ${limits.max_megabytes} MB.`);
    return { file };
  });
}

getElement("mode").addEventListener("change", showMode);
getElement("record").addEventListener("click", () => (state === "recording" ? requestStop() : runTry(recordAudio)));
getElement("choose-file").addEventListener("click", () => getElement("file").click());
getElement("file").addEventListener("change", ({ target }) => {
  submitFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
// The button says "Try again" only while the text is that of the last try.
getElement("text").addEventListener("input", () => setState(state));
getElement("examples").addEventListener("click", () => setState(state));
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") submitFile(event.dataTransfer.files[0]);
  });
}
showMode();
loadLimits().catch(showError);
