// The exercise "Word pairs": which of two words was said, or neither, and whether it was the intended one.

import { createElement } from "../shared/dom.js";
import { callService, UserError } from "./api.js";
import { showNoSpeech, showOutcome } from "./outcome.js";

const choiceInputs = [...document.querySelectorAll(".choice")],
  section = document.getElementById("drill-results");
const list = section.querySelector(".tries"),
  player = new Audio();
// For each try of the current pair: whether the intended word was heard, and the URL of its audio.
let tries = [],
  pairKey;
// The index of the intended word, as it was when the recording started.
let targetIndex;

/** Return the request's fields, or throw a UserError if the form is incomplete. */
export function getFields() {
  const choices = choiceInputs.map((input) => input.value.trim());
  if (choices.includes("")) throw new UserError("Type both words of the pair first.");
  player.pause();
  targetIndex = Number(document.querySelector("[name=target]:checked").value);
  return choices.map((choice) => ["choices", choice]);
}

export const hasTries = () => false;

/** Recognise the File `audio` with the request's other `fields`, and show the result. */
export async function submitRecording(audio, fields) {
  const result = await callService("drill", [["audio", audio], ...fields]);
  if (pairKey !== JSON.stringify(fields)) {
    pairKey = JSON.stringify(fields);
    tries.forEach(({ url }) => URL.revokeObjectURL(url));
    tries = [];
    list.replaceChildren();
  }
  if (result.status === "no_speech") return showNoSpeech(section);

  const target = result.choices[targetIndex].text,
    isCorrect = result.text === target,
    url = URL.createObjectURL(audio);
  tries.push({ isCorrect, url });
  const heard = result.text ? `"${result.text}"` : "neither word";
  list.prepend(createRow(`${isCorrect ? "✓" : "✗"} Meant "${target}", heard ${heard}`, url, tries.length));
  const probabilities = [...result.choices, { text: "neither", probability: result.neither_probability }];
  showOutcome(
    section,
    isCorrect ? "good" : "doubt",
    isCorrect ? `Yes, that was ${heard}!` : `That sounded like ${heard}${result.text ? `, not "${target}"` : ""}`,
    createElement(
      "p",
      {},
      createElement("b", {}, `${tries.filter((entry) => entry.isCorrect).length} of ${tries.length} right so far`),
    ),
    createElement("p", { className: "faint" }, probabilities.map(formatChoice).join(" · ")),
  );
}

const formatChoice = ({ text, probability }) => `${text} ${Math.round(100 * probability)}%`;

function createRow(description, url, number) {
  const playTry = () => Object.assign(player, { src: url }).play();
  return createElement(
    "li",
    {},
    createElement("span", { className: "description" }, description),
    createElement("button", { className: "action audio", ariaLabel: `Play try ${number}`, onclick: playTry }, "Play"),
  );
}

document.getElementById("pairs").addEventListener("click", ({ target }) => {
  target.dataset.words?.split(" ").forEach((word, index) => (choiceInputs[index].value = word));
});
