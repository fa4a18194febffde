// The exercise "Say a text": scores each try, shows the report's view of it, and compares it with the try before.

import { createElement } from "../shared/dom.js";
import { playPassages, stopPlayback } from "../shared/playback.js";
import "../shared/prompt-keys.js";
import { callService, UserError } from "./api.js";
import { showNoSpeech, showOutcome } from "./outcome.js";

// The list of changes stays short enough for a child to read.
const MAX_CHANGE_COUNT = 4;
const textInput = document.getElementById("text"),
  section = document.getElementById("reading-results");
const list = section.querySelector(".tries"),
  views = document.getElementById("views");
// The scored tries of the current prompt, oldest first.
let tries = [],
  promptKey;

/** Return the request's fields, or throw a UserError if the form is incomplete. */
export function getFields() {
  if (!textInput.value.trim()) throw new UserError("Type the text that you will say first.");
  return [["text", textInput.value]];
}

export const hasTries = () => tries.length > 0 && tries[0].text === textInput.value;

/** Score the File `audio` with the request's other `fields`, and show the result. */
export async function submitRecording(audio, fields) {
  const { result, html } = await callService("view", [["audio", audio], ...fields]);
  if (promptKey !== JSON.stringify(fields)) {
    promptKey = JSON.stringify(fields);
    tries = [];
    list.replaceChildren();
    views.replaceChildren();
  }
  const view = createView(html);
  if (result.status === "ok") {
    tries.push({ result, view, text: new Map(fields).get("text"), ...countSounds(result) });
    list.prepend(createRow(tries.length - 1));
    return selectTry(tries.length - 1);
  }
  showView(result.status === "mismatch" ? view : null);
  if (result.status === "no_speech") return showNoSpeech(section);
  showOutcome(
    section,
    "plain",
    "That sounded like other words",
    createElement("p", {}, "Check the text, and try again."),
  );
}

/** Return an element with the service's `html`, in which the server has escaped all text. */
function createView(html) {
  const view = createElement("article");
  view.innerHTML = html;
  // The page's policy forbids style attributes, but not the CSS object model.
  for (const element of view.querySelectorAll("[data-style]")) element.style.cssText = element.dataset.style;
  return view;
}

function showView(view) {
  stopPlayback();
  views.replaceChildren(...(view ? [view] : []));
  list.querySelector("[aria-pressed=true]")?.setAttribute("aria-pressed", "false");
}

const isSaid = (word) => word.end > word.start;

/** Count over the whole text, so that saying less never looks better. */
function countSounds({ words }) {
  const phones = words.flatMap((word) => word.phones);
  return {
    soundCount: phones.length,
    acceptedCount: phones.filter((phone) => phone.accepted).length,
    stressErrorCount: words.filter((word) => word.stress_accepted === false).length,
  };
}

function selectTry(index) {
  const { view, soundCount, acceptedCount, stressErrorCount } = tries[index];
  showView(view);
  list.children[tries.length - 1 - index].querySelector("button").ariaPressed = true;
  const comparison = index > 0 && compareTries(tries[index - 1], tries[index], index);
  if (acceptedCount < soundCount) {
    showOutcome(section, "doubt", `${acceptedCount} of ${soundCount} sounds were right`, comparison);
  } else if (stressErrorCount) {
    showOutcome(section, "doubt", "Every sound was right. Now check the stress.", comparison);
  } else {
    showOutcome(section, "good", "Every sound was right!", comparison);
  }
}

function createRow(index) {
  const { view, soundCount, acceptedCount } = tries[index];
  const playTry = () => {
    if (!view.isConnected) selectTry(index);
    playPassages(view.querySelector(".passage"));
  };
  return createElement(
    "li",
    {},
    createElement(
      "button",
      { className: "action", ariaPressed: false, onclick: () => selectTry(index) },
      `Try ${index + 1}`,
    ),
    createElement("progress", { max: soundCount, value: acceptedCount, ariaHidden: true }),
    createElement("span", {}, `${acceptedCount} of ${soundCount}`),
    createElement(
      "button",
      { className: "action audio", ariaLabel: `Play try ${index + 1}`, onclick: playTry },
      "Play",
    ),
  );
}

/** Return elements that compare `current` with `previous`, which is try number `previousNumber`. */
function compareTries(previous, current, previousNumber) {
  const countErrors = (entry) => entry.soundCount - entry.acceptedCount + entry.stressErrorCount;
  const trend = ["▲ Better than", "= As good as", "▼ Not as good as"][
    Math.sign(countErrors(current) - countErrors(previous)) + 1
  ];
  const changes = current.result.words.flatMap((word, index) => listChanges(previous.result.words[index], word));
  const items = changes.slice(0, MAX_CHANGE_COUNT).map((change) => createElement("li", {}, change));
  if (changes.length > items.length)
    items.push(createElement("li", { className: "faint" }, `and ${changes.length - items.length} more`));
  return [
    createElement("p", {}, createElement("b", {}, `${trend} try ${previousNumber}`)),
    createElement("ul", {}, items),
  ];
}

/** Describe what changed in one word. Its two tries may have been aligned to different pronunciations. */
function listChanges(before, after) {
  if (!isSaid(after)) return isSaid(before) ? [`✗ "${after.text}" was left out this time`] : [];
  if (!isSaid(before)) return [`✓ "${after.text}" was said this time`];
  const listErrors = (word) => [
    ...new Set(word.phones.filter((phone) => !phone.accepted).map((phone) => `/${phone.ipa}/`)),
    ...(word.stress_accepted === false ? ["the stress"] : []),
  ];
  const oldErrors = listErrors(before),
    newErrors = listErrors(after);
  return [
    ...oldErrors.filter((name) => !newErrors.includes(name)).map((name) => `✓ ${name} in "${after.text}" is right now`),
    ...newErrors
      .filter((name) => !oldErrors.includes(name))
      .map((name) => `✗ ${name} in "${after.text}" was better before`),
  ];
}

document.getElementById("examples").addEventListener("click", ({ target }) => {
  if (target.dataset.text) textInput.value = target.dataset.text;
});
