// The two tables of a corpus: a row for each speaker, and a row for each reading.

import { createElement } from "pyframe/shared/dom.js";
import { recordings, speakers } from "pyframe/report/corpus.js";
import { clearFilter } from "pyframe/report/filter.js";
import { formatMessage, formatNumber } from "pyframe/report/page-data.js";
import { createTag, createWarningTags } from "pyframe/report/recording-view.js";
import { createSortableTable } from "pyframe/report/sortable-table.js";
import { formatCases } from "pyframe/report/speaker-tables.js";
import { listHistory, summarizeSpeaker } from "pyframe/report/summary.js";

// The number of processes that fit in a speaker's row.
const MAX_PROCESS_COUNT = 3;
const isScored = recordings.some((recording) => recording.result.score != null);

const createTotal = (total) => createElement("small", {}, ` ${formatMessage("of_total", { total })}`);

/** Return a bar of the fraction `value / max`, with the `text` of the value and its `total`. */
const createBar = (value, max, text, total) =>
  createElement(
    "span",
    { className: "bar" },
    createElement("progress", { max, value, ariaHidden: true }),
    createElement("span", {}, text, createTotal(total)),
  );

/** Return a link that opens the <details> `target` and scrolls to it. */
function createLink(text, target) {
  const onclick = () => {
    clearFilter();
    target.open = true;
    (target.closest(".speaker:not(:has(.recording ~ .recording))") ?? target).scrollIntoView();
    target.querySelector("summary").focus({ preventScroll: true });
  };
  return createElement("button", { className: "link", onclick }, text);
}

/** Return a function that updates `table` with every speaker's figures. */
export function createSpeakersTable(table) {
  const createPercentageColumn = (name) => ({
    title: formatMessage(`${name}_correct`),
    getValue: (row) => row[`${name}_correct`],
    render: (row) =>
      row[name] ? createBar(row[`${name}_correct`], 100, formatNumber(row[`${name}_correct`], "%"), row[name]) : "–",
  });
  const renderProcess = ({ name, times, opportunities, cases }) =>
    createElement(
      "div",
      {},
      `${name} ${formatNumber((100 * times) / opportunities, "%")} `,
      createElement("small", {}, formatCases(cases)),
    );
  const renderName = ({ speaker, isSelectionDoubtful }) => {
    const section = document.getElementById(`speaker-${speaker.index + 1}`);
    const target = section.querySelector(".speaker-tables") ?? section.querySelector(".recording");
    return [
      target ? createLink(speaker.name, target) : speaker.name,
      " ",
      isSelectionDoubtful && createTag("doubt", "tag_speaker_doubtful"),
    ];
  };
  const renderRows = createSortableTable(table, [
    { title: formatMessage("speaker"), isText: true, getValue: (row) => row.speaker.name, render: renderName },
    {
      title: formatMessage(isScored ? "scored" : "usable"),
      getValue: (row) => row.scoredCount,
      render: (row) => [row.scoredCount, createTotal(row.recordingCount)],
    },
    ...(isScored
      ? [
          createPercentageColumn("consonants"),
          createPercentageColumn("vowels"),
          {
            title: formatMessage("processes_column"),
            isText: true,
            getValue: (row) => row.processes[0]?.name,
            render: (row) => row.processes.slice(0, MAX_PROCESS_COUNT).map(renderProcess),
          },
        ]
      : []),
  ]);
  const rows = [];
  return (changedRecording) => {
    for (const speaker of speakers) {
      if (!changedRecording || speaker.recordings.includes(changedRecording))
        rows[speaker.index] = { speaker, ...summarizeSpeaker(speaker) };
    }
    renderRows(rows);
  };
}

/** Return the rows of all recordings in the order of `rank_readings`, in which reading less never ranks higher. */
export function rankReadings() {
  const countSaid = (row) => row.words - row.skipped - row.not_reached,
    getRate = (row) => row.words_correct_per_minute ?? 0;
  return speakers
    .flatMap((speaker) => listHistory(speaker.recordings))
    .sort((a, b) => b.words_correct - a.words_correct || countSaid(b) - countSaid(a) || getRate(b) - getRate(a));
}

/** Return a function that updates `table` with every recording's figures. */
export function createReadingsTable(table) {
  const createColumn = (key, getNumber, format = (value) => formatNumber(value)) => {
    const getValue = (row) => (row.recording.isJudged ? getNumber(row) : null);
    return {
      title: formatMessage(key),
      getValue,
      render: (row) => (getValue(row) == null ? "–" : format(getValue(row), row)),
    };
  };
  const formatPercentage = (value) => formatNumber(value, "%");
  const getName = ({ recording: { result } }) => result.speaker ?? result.id;
  const hasSharedSpeaker = speakers.some((speaker) => speaker.recordings.length > 1);
  const renderName = (row) => {
    const { result, element } = row.recording,
      detail = result.date ?? (result.speaker && result.id);
    return [
      createLink(getName(row), element.closest(".recording")),
      " ",
      createWarningTags(row.recording),
      hasSharedSpeaker && createElement("small", {}, detail),
    ];
  };
  const columns = [
    { title: formatMessage("reader"), isText: true, getValue: getName, render: renderName },
    createColumn(
      "words_correct",
      (row) => row.words_correct,
      (count, row) => createBar(count, row.words, count, row.words),
    ),
    createColumn("completeness", (row) => row.completeness && 100 * row.completeness, formatPercentage),
    createColumn("words_per_minute", (row) => row.words_correct_per_minute),
    ...["misread", "skipped", "repeated", "corrected", "added"].map((mark) =>
      createColumn(`mark_${mark}`, (row) => row[mark]),
    ),
    createColumn("consonants_correct", (row) => row.consonants_correct, formatPercentage),
    createColumn(
      "aspect_fluency",
      (row) => row.recording.result.aspect_scores?.fluency,
      (value) => value.toFixed(1),
    ),
  ];
  const rows = rankReadings(),
    hasValue = (column) => rows.some((row) => column.getValue(row) != null);
  const renderRows = createSortableTable(table, columns.filter(hasValue), columns[1]);
  return () => renderRows(rankReadings());
}
