// A recording's result with a person's review of it. It mirrors `apply_review` in records/review.py.

import { parseObservation } from "pyframe/report/page-data.js";

/** The value of an observation's `heard` for an omission. */
export const OMITTED = "";

/** Return the worst verdict of `observations` as a CSS class, as `get_worst_verdict` does. */
export function getWorstVerdict(observations) {
  const judged = observations.filter((observation) => observation.is_judged);
  if (judged.some((observation) => observation.sure)) return "wrong";
  if (!judged.every((observation) => observation.accepted)) return "doubt";
  return judged.length ? "good" : "plain";
}

/** Return `observation` with a person's `verdict`, `{ accepted, heard?, heard_ipa? }`. */
function applyVerdict(observation, { accepted, heard: reviewedHeard, heard_ipa: reviewedIpa }) {
  const reviewed = { ...observation, is_judged: true, accepted, sure: !accepted, error_probability: accepted ? 0 : 1 };
  if (accepted) return { ...reviewed, heard: null, heard_ipa: null, process: null };
  const heard = reviewedHeard ?? observation.heard ?? observation.phone;
  if (heard === observation.heard) return reviewed;
  const process = Object.entries(observation.opportunities).find(([, cases]) => cases.includes(heard))?.[0] ?? null;
  return { ...reviewed, heard, heard_ipa: reviewedIpa ?? null, process };
}

/** One word of the prompt. */
class Word {
  /** The index in `attempts` of the one that counts, or null if the word was not said. */
  attemptIndex;

  constructor(recording, index, { assessedIndex, observations }) {
    const result = recording.result.words[index];
    Object.assign(this, { recording, index, text: result.text, modelAttemptIndex: assessedIndex });
    // An unscored attempt has no `phones` and no `observations`. `verdicts` are the person's, by phone index.
    this.attempts = observations.map((rows, attemptIndex) => ({
      ...(result.attempts?.[attemptIndex] ?? { start: result.start, end: result.end }),
      ...(attemptIndex === assessedIndex && { phones: result.phones }),
      observations: rows?.map(parseObservation),
      verdicts: {},
    }));
    this.attemptIndex = assessedIndex;
  }

  get attempt() {
    return this.attempts[this.attemptIndex];
  }

  /** Whether the attempt that counts has the wrong stress. Only the model's choice of attempt is assessed for it. */
  get hasStressError() {
    return (
      this.attemptIndex === this.modelAttemptIndex && this.recording.result.words[this.index].stress_accepted === false
    );
  }

  /** The observations of the attempt that counts, with the person's verdicts. */
  get observations() {
    return (this.attempt?.observations ?? []).map((observation, index) => {
      const isConfirmed = this.recording.isChecked && observation.is_judged;
      const verdict = this.attempt.verdicts[index] ?? (isConfirmed ? { accepted: observation.accepted } : null);
      return verdict ? applyVerdict(observation, verdict) : observation;
    });
  }

  /** Return its entry in a review file, or null if it is as the model gave it. */
  toEntry() {
    const entry = { word_index: this.index };
    if (this.attemptIndex !== this.modelAttemptIndex) {
      Object.assign(entry, this.attempt ? { attempt_index: this.attemptIndex } : { is_said: false });
    }
    if (Object.keys(this.attempt?.verdicts ?? {}).length) entry.phones = this.attempt.verdicts;
    return Object.keys(entry).length > 1 ? entry : null;
  }

  /** Apply `entry` of a review file, in place of every earlier change. */
  loadEntry(entry = {}) {
    for (const attempt of this.attempts) attempt.verdicts = {};
    this.attemptIndex = entry.is_said === false ? null : (entry.attempt_index ?? this.modelAttemptIndex);
    if (this.attempt) this.attempt.verdicts = entry.phones ?? {};
  }
}

/** The recording in the <article> `element`. After changing it, call `notifyChange`. */
export class Recording {
  /** Whether the person listened to all of it, which confirms every other verdict. */
  isChecked = false;

  constructor(element) {
    const { result, source, words, addedCount } = JSON.parse(element.querySelector(":scope > script").textContent);
    Object.assign(this, { element, result, source, addedCount, index: Number(element.dataset.recording) });
    this.isJudged = result.status === "ok" && result.score != null;
    this.words = result.status === "ok" ? words.map((word, index) => new Word(this, index, word)) : [];
  }

  /** Dispatch the event "reviewchange" on the window, with this recording as its `detail`. */
  notifyChange() {
    dispatchEvent(new CustomEvent("reviewchange", { detail: this }));
  }
}
