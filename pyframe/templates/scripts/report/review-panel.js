// The panel in which a person plays a word's attempts, picks one, and overrules the verdicts of its phones.

import { createElement, formatTime, replaceChildren } from "pyframe/shared/dom.js";
import { playInterval } from "pyframe/shared/playback.js";
import { findRecording, formatPhone, getPhoneSymbols } from "pyframe/report/corpus.js";
import { formatMessage } from "pyframe/report/page-data.js";
import { getWorstVerdict, OMITTED } from "pyframe/report/recording.js";
import { VERDICT_SIGNS } from "pyframe/report/recording-view.js";

const panel = document.getElementById("review");
// Previous and Next step through `queue`, whose entries are `{ word, phoneIndex? }`.
let queue = [],
  queueIndex,
  word,
  phoneIndex;
// The element that gets the focus back when the panel closes.
let opener;

/** Open the panel on the first of `entries`, play its word, and move the focus there. */
export function reviewEntries(entries) {
  if (!entries.length) return;
  [queue, opener] = [entries, document.activeElement];
  selectEntry(0);
  playPart(word.attempt);
  panel.focus({ preventScroll: true });
}

function selectEntry(index, selectedPhoneIndex = queue[index].phoneIndex) {
  [queueIndex, word] = [index, queue[index].word];
  phoneIndex =
    selectedPhoneIndex ??
    Math.max(
      word.observations.findIndex((observation) => !observation.accepted),
      0,
    );
  renderPanel();
}

function closePanel() {
  const hadFocus = panel.contains(document.activeElement);
  panel.hidden = true;
  word = null;
  highlightWord();
  if (hadFocus) opener?.focus({ preventScroll: true });
}

function highlightWord() {
  for (const element of document.querySelectorAll(".selected")) element.classList.remove("selected");
  const selector = word && `[data-words~="${word.index}"], .word[data-word="${word.index}"]`;
  word?.recording.element.querySelectorAll(selector).forEach((element) => element.classList.add("selected"));
}

function playPart(part) {
  if (part && part.end > part.start) playInterval(word.recording.element, part.start, part.end);
}

/** Return a button. Its `name` identifies it across renders, so that it keeps the focus. */
const createButton = (name, className, properties, ...children) =>
  createElement("button", { name, className, ...properties }, children);

function renderPanel() {
  const focusedName = panel.contains(document.activeElement) ? document.activeElement.name : null;
  phoneIndex = Math.max(Math.min(phoneIndex, word.observations.length - 1), 0);
  const hasPhones = word.observations.length > 0;
  const lastRow = createElement("div", { className: "row" }, hasPhones && createVerdictControls(), createNavigation());
  replaceChildren(
    panel,
    createHeader(),
    createAttemptRow(),
    hasPhones && createPhoneRow(),
    createStressNote(),
    lastRow,
  );
  panel.hidden = false;
  highlightWord();
  if (focusedName !== null)
    (panel.querySelector(`[name="${focusedName}"]:enabled`) ?? panel).focus({ preventScroll: true });
}

function createHeader() {
  const closeLabel = formatMessage("close");
  return createElement(
    "div",
    { className: "row" },
    createElement("h2", { dir: "auto" }, word.text),
    word.attempt &&
      createButton("play", "action audio", { onclick: () => playPart(word.attempt) }, formatMessage("play_word")),
    createButton("close", "action", { onclick: closePanel, ariaLabel: closeLabel, title: closeLabel }, "✕"),
  );
}

/** It is in the last row, which stays under the pointer as the panel grows upwards. */
function createNavigation() {
  const createStepButton = (name, step) => {
    const onclick = () => {
      selectEntry(queueIndex + step);
      playPart(word.attempt);
    };
    return createButton(name, "action", { onclick, disabled: !queue[queueIndex + step] }, formatMessage(name));
  };
  const position = createElement("span", { className: "faint" }, `${queueIndex + 1}/${queue.length}`);
  return createElement(
    "nav",
    { className: "row" },
    position,
    createStepButton("previous", -1),
    createStepButton("next", 1),
  );
}

function describeAttempt(attempt) {
  return [
    formatTime(attempt.start),
    attempt.speaker_label && formatMessage("speaker_label", { label: attempt.speaker_label }),
    attempt.is_imitation && formatMessage("imitated"),
    attempt.is_partial && formatMessage("partial"),
    attempt.observations &&
      (VERDICT_SIGNS[getWorstVerdict(attempt === word.attempt ? word.observations : attempt.observations)] || "✓"),
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Each attempt has a button that plays it, and a radio button if it was scored and so can count. */
function createAttemptRow() {
  if (!word.attempts.length) return createElement("p", {}, formatMessage("never_said"));
  const createRadio = (index, label) => {
    const onchange = () => {
      word.attemptIndex = index;
      word.recording.notifyChange();
      panel.querySelector("[name=attempt]:checked").focus({ preventScroll: true });
    };
    return createElement("input", {
      type: "radio",
      name: "attempt",
      checked: index === word.attemptIndex,
      ariaLabel: label,
      onchange,
    });
  };
  const attempts = word.attempts.map((attempt, index) =>
    createElement(
      "span",
      { className: "attempt" },
      attempt.observations && createRadio(index, describeAttempt(attempt)),
      createButton(`attempt-${index}`, "action audio", { onclick: () => playPart(attempt) }, describeAttempt(attempt)),
    ),
  );
  const label = formatMessage("counted_attempt"),
    notSaid = formatMessage("not_said");
  return createElement(
    "div",
    { className: "row attempts", role: "radiogroup", ariaLabel: label },
    createElement("span", { className: "faint" }, label),
    attempts,
    createElement("label", { className: "attempt" }, createRadio(null, notSaid), notSaid),
  );
}

function createStressNote() {
  const advice =
    word.hasStressError && word.recording.element.querySelector(`[data-word="${word.index}"] .stress-error b`);
  return advice && createElement("p", { className: "misstressed" }, " ", advice.textContent);
}

function createPhoneRow() {
  const {
    observations,
    attempt: { phones, verdicts },
  } = word;
  const createChip = (observation, index) => {
    const verdict = getWorstVerdict([observation]),
      className = `sound ${verdict}${index in verdicts ? " reviewed" : ""}`;
    const onclick = () => {
      phoneIndex = index;
      renderPanel();
      playPart(phones[index]);
    };
    const sign = VERDICT_SIGNS[verdict] && createElement("i", {}, VERDICT_SIGNS[verdict]);
    return createButton(
      `phone-${index}`,
      className,
      { onclick, ariaPressed: index === phoneIndex },
      observation.ipa,
      sign,
    );
  };
  const acceptWord = () => {
    observations.forEach((_, index) => (verdicts[index] = { accepted: true }));
    word.recording.notifyChange();
  };
  return createElement(
    "div",
    { className: "row" },
    createElement("div", { className: "sounds" }, observations.map(createChip)),
    createButton("accept_word", "action", { onclick: acceptWord }, formatMessage("accept_word")),
  );
}

/** Return the controls of the selected phone. Pressing the person's verdict again restores the model's. */
function createVerdictControls() {
  const observation = word.observations[phoneIndex];
  const createVerdictButton = (name, className, accepted) => {
    const isPressed = word.attempt.verdicts[phoneIndex]?.accepted === accepted;
    const onclick = () => setVerdict(isPressed ? null : { accepted });
    return createButton(name, `action ${className}`, { onclick, ariaPressed: isPressed }, formatMessage(name));
  };
  return [
    createElement("b", {}, `/${observation.ipa}/`),
    createVerdictButton("set_correct", "good", true),
    createVerdictButton("set_wrong", "wrong", false),
    !observation.accepted && createHeardSelect(observation),
  ];
}

function setVerdict(verdict) {
  if (verdict) word.attempt.verdicts[phoneIndex] = verdict;
  else delete word.attempt.verdicts[phoneIndex];
  word.recording.notifyChange();
}

function createHeardSelect({ phone, heard }) {
  const symbols = getPhoneSymbols();
  const formatOption = (name) => (symbols.get(name) ? `${name} /${formatPhone(name)}/` : name);
  const others = [...new Set([...symbols.keys(), heard])].filter((name) => name && name !== phone).sort();
  const options = [
    [phone, formatMessage("distorted")],
    [OMITTED, formatMessage("omitted")],
    ...others.map((name) => [name, formatOption(name)]),
  ];
  const onchange = ({ target: { value } }) =>
    setVerdict({ accepted: false, heard: value, heard_ipa: symbols.get(value) ?? undefined });
  const select = createElement(
    "select",
    { name: "heard", onchange },
    options.map(([value, text]) => createElement("option", { value, selected: value === heard }, text)),
  );
  return createElement("label", { className: "faint" }, formatMessage("said_as"), " ", select);
}

function listFlaggedEntries({ words }) {
  return words.flatMap((word) =>
    word.observations.flatMap(({ accepted }, phoneIndex) => (accepted ? [] : [{ word, phoneIndex }])),
  );
}

addEventListener("reviewchange", ({ detail: recording }) => word?.recording === recording && renderPanel());
addEventListener("keydown", (event) => event.key === "Escape" && !panel.hidden && closePanel());
addEventListener("change", ({ target }) => {
  if (!target.matches(".is-checked")) return;
  Object.assign(findRecording(target), { isChecked: target.checked }).notifyChange();
});
addEventListener("click", ({ target, detail: clickCount }) => {
  const recording = findRecording(target);
  if (!recording?.isJudged) return;
  if (target.matches(".review-flagged")) {
    const entries = listFlaggedEntries(recording);
    return reviewEntries(entries.length ? entries : recording.words.map((word) => ({ word })));
  }
  const { word: wordIndex, words: wordIndices } = target.closest("[data-word], [data-words]")?.dataset ?? {};
  if (!(wordIndex ?? wordIndices) || !target.closest("button, [role=button], b[data-play]")) return;
  [queue, opener] = [recording.words.map((word) => ({ word })), target.closest("button, [role=button]")];
  const selectedPhone = target.closest("[data-phone]")?.dataset.phone;
  selectEntry(parseInt(wordIndex ?? wordIndices, 10), selectedPhone && Number(selectedPhone));
  if (target.getBoundingClientRect().bottom > panel.parentElement.getBoundingClientRect().top) {
    opener?.scrollIntoView({ block: "nearest" });
  }
  if (clickCount === 0) panel.focus({ preventScroll: true }); // by keyboard
});
