// The marks of a reading's words and its figures, after a review. It mirrors records/reading.py.

const isCorrect = (observations) => observations.every((observation) => !observation.sure);

/** Return the marks of each word of `recording`. */
export function listWordMarks({ words }) {
  const lastSaidIndex = words.findLastIndex((word) => word.attempt);
  return words.map((word) =>
    word.attempt ? findMarks(word) : [word.index < lastSaidIndex ? "skipped" : "not_reached"],
  );
}

function findMarks({ attempt: assessed, attempts, observations }) {
  const marks = isCorrect(observations) ? [] : ["misread"];
  const others = attempts.filter((attempt) => attempt !== assessed && attempt.speaker_label === assessed.speaker_label);
  const isFailed = (attempt) => attempt.is_partial || (attempt.observations && !isCorrect(attempt.observations));
  if (!marks.length && others.some((attempt) => isFailed(attempt) && attempt.start < assessed.start))
    return ["corrected"];
  return others.length ? [...marks, "repeated"] : marks;
}

/** Return the fields of a `RecordingRow` that count the words of `recording`. */
export function countWords(recording) {
  const { result, words } = recording;
  const counts = { misread: 0, skipped: 0, not_reached: 0, repeated: 0, corrected: 0, added: recording.addedCount };
  for (const mark of listWordMarks(recording).flat()) counts[mark]++;
  const saidCount = words.length - counts.skipped - counts.not_reached,
    correctCount = saidCount - counts.misread;
  const rate = Math.round(10 * correctCount * computeRatePerWord(recording)) / 10;
  return {
    ...counts,
    words: words.length,
    words_correct: correctCount,
    completeness: result.completeness == null ? null : saidCount / words.length,
    words_correct_per_minute: result.words_correct_per_minute == null ? null : rate,
  };
}

/** Return what one correct word adds to the words correct per minute: a review leaves the reading's time as it is. */
function computeRatePerWord({ result, words }) {
  const attempts = words.map((word) => word.attempts[word.modelAttemptIndex]).filter(Boolean);
  const correctCount = attempts.filter((attempt) => isCorrect(attempt.observations ?? [])).length;
  if (correctCount) return result.words_correct_per_minute / correctCount;
  if (!attempts.length) return 0;
  return 60 / (Math.max(...attempts.map(({ end }) => end)) - Math.min(...attempts.map(({ start }) => start)));
}
