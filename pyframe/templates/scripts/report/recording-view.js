// Updates a recording's markup, which templates/recording.html rendered with the model's verdicts, after a review.

import { createElement, replaceChildren } from "pyframe/shared/dom.js";
import { formatMessage, formatNumber, pageData } from "pyframe/report/page-data.js";
import { listWordMarks } from "pyframe/report/reading.js";
import { getWorstVerdict } from "pyframe/report/recording.js";
import { summarizeRecording } from "pyframe/report/summary.js";

export const VERDICT_SIGNS = { good: "", plain: "", doubt: "?", wrong: "✗" };

function setVerdict(element, verdict) {
  for (const name of Object.keys(VERDICT_SIGNS)) element.classList.toggle(name, name === verdict);
}

export function updateRecordingView(recording) {
  for (const element of recording.element.querySelectorAll("[data-attempt]")) {
    const word = recording.words[element.dataset.word],
      isUsed = Number(element.dataset.attempt) === word.attemptIndex;
    element.classList.toggle("unused", !isUsed);
    if (!isUsed) continue;
    updateAttempt(element, word);
    element.closest(".passage").hidden = false;
  }
  updateText(recording);
  updateFigures(recording);
  updateTally(recording);
}

function updateAttempt(container, { attempt, observations }) {
  const text = container.querySelector(".text");
  if (text) setVerdict(text, getWorstVerdict(observations));
  for (const element of container.querySelectorAll("[data-phone]")) {
    const index = element.dataset.phone,
      verdict = getWorstVerdict([observations[index]]);
    if (element.matches(".finding")) {
      element.classList.toggle("overruled", observations[index].heard !== attempt.observations[index].heard);
      continue;
    }
    const isReviewed = index in attempt.verdicts || Boolean(attempt.phones[index].is_reviewed);
    if (element.classList.contains(verdict) && element.classList.contains("reviewed") === isReviewed) continue;
    setVerdict(element, verdict);
    element.classList.toggle("reviewed", isReviewed);
    if (element.matches(".sound")) {
      replaceChildren(
        element,
        element.firstChild,
        VERDICT_SIGNS[verdict] && createElement("i", {}, VERDICT_SIGNS[verdict]),
      );
    }
  }
}

function updateText(recording) {
  const wordMarks = listWordMarks(recording);
  for (const button of recording.element.querySelectorAll("[data-words]")) {
    const words = button.dataset.words.split(" ").map((index) => recording.words[index]);
    const marks = [...new Set(words.flatMap((word) => wordMarks[word.index]))];
    const isUnsure = getWorstVerdict(words.flatMap((word) => word.observations)) === "doubt";
    const flags = {
      unsure: isUnsure,
      misstressed: words.some((word) => word.hasStressError),
      selected: button.matches(".selected"),
    };
    const className = [...marks, ...Object.keys(flags).filter((name) => flags[name])].join(" ");
    if (button.className !== className) {
      Object.assign(button, { className, title: marks.map((mark) => formatMessage(`mark_${mark}`)).join(", ") });
      button.dataset.signs = marks.map((mark) => pageData.messages[`sign_${mark}`] ?? "").join("");
    }
    const first = words[0].attempt,
      last = words.at(-1).attempt ?? first;
    if (first) button.dataset.play = `${first.start} ${Math.max(first.end, last.end)}`;
    else delete button.dataset.play;
  }
}

function updateFigures(recording) {
  const row = summarizeRecording(recording),
    { good, doubt, wrong } = row.verdictCounts;
  const setFigure = (name, value) => {
    const element = recording.element.querySelector(`[data-figure=${name}]`);
    if (element) element.textContent = value;
    return element;
  };
  setFigure("sounds_accepted", good).nextElementSibling.textContent = formatMessage("of_total", {
    total: good + doubt + wrong,
  });
  setFigure("wrong", wrong)
    .closest("div")
    .classList.toggle("wrong", wrong > 0);
  setFigure("in_doubt", doubt)
    .closest("div")
    .classList.toggle("doubt", doubt > 0);
  setFigure("words_correct", row.words_correct);
  setFigure("completeness", formatNumber(100 * row.completeness, "%"));
  setFigure("words_per_minute", formatNumber(row.words_correct_per_minute));
  recording.element.querySelector(".is-checked").checked = recording.isChecked;
}

export const createTag = (verdict, key, values) =>
  createElement("span", { className: `tag ${verdict}` }, formatMessage(key, values));

/** Return the tags that warn of a recording's status and of a doubtful speaker. */
export function createWarningTags({ result }) {
  return [
    result.status !== "ok" && createTag("doubt", `status_${result.status}`),
    result.speaker_selection_confident === false && createTag("doubt", "tag_speaker_doubtful"),
  ];
}

/** Fill the tags in the recording's row of a corpus's index. */
export function updateTally(recording) {
  const tally = recording.element.closest(".recording")?.querySelector(".tally");
  if (!tally) return;
  const {
    verdictCounts: { good, doubt, wrong },
    skipped,
    not_reached: notReached,
  } = summarizeRecording(recording);
  const unsaidCount = skipped + notReached;
  replaceChildren(
    tally,
    createWarningTags(recording),
    wrong > 0 && createTag("wrong", "tag_wrong", { count: wrong }),
    doubt > 0 && createTag("doubt", "tag_doubt", { count: doubt }),
    unsaidCount > 0 && createTag("plain", "tag_unsaid", { count: unsaidCount }),
    good > 0 && !wrong && !doubt && !unsaidCount && createTag("good", "tag_accepted"),
  );
}
