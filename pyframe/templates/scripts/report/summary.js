// Adds up observations after a review. It mirrors records/speaker_summary.py, and a test compares the two.

import { parseObservation } from "pyframe/report/page-data.js";
import { listProcesses } from "pyframe/report/processes.js";
import { countWords } from "pyframe/report/reading.js";
import { getWorstVerdict, OMITTED } from "pyframe/report/recording.js";

// An item is `{ observation, isImitation, isAssessed, count, word?, phoneIndex? }`, for a judged phone that counts.
const cache = new WeakMap();
addEventListener("reviewchange", ({ detail: recording }) => cache.delete(recording), { capture: true });

export const sumCounts = (items) => items.reduce((total, item) => total + item.count, 0);

/** Return the items of the attempt that counts, and beside a spontaneous one those of the last imitation. */
function listItems(word) {
  if (!word.attempt) return [];
  const toItems = (observations, isImitation, isAssessed) =>
    observations.map((observation, phoneIndex) => ({
      observation,
      isImitation,
      isAssessed,
      count: 1,
      word,
      phoneIndex,
    }));
  const isImitation = Boolean(word.attempt.is_imitation);
  const imitation = !isImitation && word.attempts.findLast((attempt) => attempt.is_imitation && attempt.observations);
  return [
    ...toItems(word.observations, isImitation, true),
    ...(imitation ? toItems(imitation.observations, true, false) : []),
  ];
}

/** Return the number of assessed consonants and vowels among `items`, and the estimated percentage correct of each. */
function estimatePercentages(items) {
  const figures = {};
  for (const [name, isVowel] of [
    ["consonants", false],
    ["vowels", true],
  ]) {
    const assessed = items.filter((item) => item.isAssessed && item.observation.is_vowel === isVowel);
    const errorCount = assessed.reduce((total, item) => total + item.count * item.observation.error_probability, 0);
    figures[name] = sumCounts(assessed);
    figures[`${name}_correct`] = figures[name] ? 100 * (1 - errorCount / figures[name]) : null;
  }
  return figures;
}

/** Return the `items` of `recording`, its number of phones with each verdict, and the fields of its `RecordingRow`. */
export function summarizeRecording(recording) {
  if (!cache.has(recording)) {
    const items = recording.words.flatMap(listItems).filter((item) => item.observation.is_judged);
    const verdictCounts = { good: 0, doubt: 0, wrong: 0 };
    for (const item of items) verdictCounts[getWorstVerdict([item.observation])] += item.isAssessed;
    cache.set(recording, { recording, items, verdictCounts, ...estimatePercentages(items), ...countWords(recording) });
  }
  return cache.get(recording);
}

/** Return the row of each of one speaker's `recordings`: by date if all have one. */
export function listHistory(recordings) {
  const rows = recordings.map(summarizeRecording),
    getDate = (row) => row.recording.result.date;
  return rows.every(getDate) ? rows.sort((a, b) => getDate(a).localeCompare(getDate(b))) : rows;
}

/** Return the summary of a speaker's `recordings`, and of the sums of those that are `unshown`, if any. */
export function summarizeSpeaker({ recordings, unshown }) {
  const rows = listHistory(recordings);
  const unshownItems = (unshown?.rows ?? [])
    .map(([values, isImitation, isAssessed, count]) => ({
      observation: parseObservation(values),
      isImitation,
      isAssessed,
      count,
    }))
    .filter((item) => item.observation.is_judged);
  const items = rows.flatMap((row) => row.items).concat(unshownItems);
  return {
    ...estimatePercentages(items),
    items,
    recordingCount: rows.length + (unshown?.recordingCount ?? 0),
    scoredCount: recordings.filter(({ result }) => result.status === "ok").length + (unshown?.scoredCount ?? 0),
    isSelectionDoubtful: recordings.some(({ result }) => result.speaker_selection_confident === false),
    processes: listProcesses(items.filter((item) => item.isAssessed)),
    history: rows,
  };
}

/** Return the fields of a `SoundRow` for each phone, position and kind of attempt among `items`, with its own items. */
export function listSounds(items) {
  const groups = Map.groupBy(
    items,
    ({ observation, isImitation }) => `${observation.phone} ${observation.position} ${isImitation}`,
  );
  return [...groups.values()].map((group) => {
    const { phone, ipa, position, is_vowel: isVowel } = group[0].observation;
    const rejected = group.filter((item) => !item.observation.accepted);
    const errors = [...Map.groupBy(rejected, (item) => item.observation.heard)].map(([heard, cases]) => [
      heard,
      sumCounts(cases),
    ]);
    return {
      phone,
      ipa,
      position,
      isVowel,
      items: group,
      is_imitation: group[0].isImitation,
      tried: sumCounts(group),
      correct: sumCounts(group) - sumCounts(rejected),
      unsure: sumCounts(rejected.filter((item) => !item.observation.sure)),
      errors: errors.sort((a, b) => b[1] - a[1]),
    };
  });
}

/** Return a Map of how often each phone was made among `items`: correctly, or surely in place of another one. */
export function countInventory(items) {
  const counts = new Map();
  for (const {
    observation: { accepted, sure, heard, phone },
    count,
  } of items) {
    if (accepted || (sure && heard !== OMITTED && heard !== phone))
      counts.set(heard ?? phone, (counts.get(heard ?? phone) ?? 0) + count);
  }
  return counts;
}
