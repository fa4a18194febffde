// A therapist's tables for one speaker. A cell opens the review panel on the phones that it counts.

import { createElement } from "pyframe/shared/dom.js";
import { formatPhone } from "pyframe/report/corpus.js";
import { createHistoryPlots } from "pyframe/report/history-plot.js";
import { formatMessage, formatNumber, pageData } from "pyframe/report/page-data.js";
import { OMITTED } from "pyframe/report/recording.js";
import { reviewEntries } from "pyframe/report/review-panel.js";
import { countInventory, listSounds, sumCounts, summarizeSpeaker } from "pyframe/report/summary.js";

const POSITIONS = ["initial", "medial", "final", "cluster"];
const { MAX_CASE_COUNT } = pageData.processConstants;

const createHeading = (key) => createElement("h3", {}, formatMessage(key));
const createNote = (key) => createElement("p", { className: "faint" }, formatMessage(key));

/** Review the phones of `items`, the rejected ones first. Those of recordings that are not shown have no `word`. */
function reviewItems(items) {
  reviewEntries(items.filter((item) => item.word).sort((a, b) => a.observation.accepted - b.observation.accepted));
}

/** Return the most frequent errors among the items `cases`, as "ɹ→w, t→∅". */
export function formatCases(cases) {
  const groups = Map.groupBy(
    cases,
    ({ observation: { ipa, heard } }) => `${ipa}→${heard === OMITTED ? "∅" : formatPhone(heard)}`,
  );
  return [...groups]
    .sort((a, b) => sumCounts(b[1]) - sumCounts(a[1]))
    .slice(0, MAX_CASE_COUNT)
    .map(([text]) => text)
    .join(", ");
}

/** Return the elements of all tables of `speaker`. */
export function createSpeakerTables(speaker) {
  const summary = summarizeSpeaker(speaker),
    sounds = listSounds(summary.items);
  const createFigure = (name) =>
    createElement(
      "div",
      {},
      createElement("dt", {}, formatMessage(`${name}_correct`)),
      createElement(
        "dd",
        {},
        formatNumber(summary[`${name}_correct`], "%"),
        " ",
        createElement("small", {}, formatMessage("of_total", { total: summary[name] })),
      ),
    );
  // Recordings with neither a speaker nor dates may well be those of a class, one pupil each.
  const isOnePerson = speaker.recordings.every(({ result }) => result.speaker || result.date);
  const plots = isOnePerson && createHistoryPlots(summary.history);
  return [
    summary.isSelectionDoubtful &&
      createElement("p", { className: "notice" }, formatMessage("tables_speaker_doubtful")),
    createElement("dl", { className: "figures" }, createFigure("consonants"), createFigure("vowels")),
    createNote("percentages_note"),
    plots && [createHeading("history"), plots],
    createHeading("processes"),
    summary.processes.length ? createProcessTable(summary.processes) : createNote("no_processes"),
    createHeading("consonants_by_position"),
    createNote("sounds_note"),
    createSoundTable(
      sounds.filter((sound) => !sound.isVowel),
      POSITIONS,
    ),
    createHeading("vowels_by_position"),
    createSoundTable(
      sounds.filter((sound) => sound.isVowel),
      POSITIONS.slice(0, -1),
    ),
    createHeading("inventory"),
    createInventory(countInventory(summary.items), sounds),
  ];
}

function createTable(className, headings, rows) {
  const head = createElement(
    "thead",
    {},
    createElement(
      "tr",
      {},
      headings.map((key) => createElement("th", { scope: "col" }, formatMessage(key))),
    ),
  );
  const createRow = ([heading, ...cells]) =>
    createElement(
      "tr",
      {},
      createElement("th", { scope: "row" }, heading),
      cells.map((cell) => createElement("td", {}, cell)),
    );
  return createElement("table", { className }, head, createElement("tbody", {}, rows.map(createRow)));
}

function createProcessTable(processes) {
  const rows = processes.map(({ name, times, opportunities, cases }) => [
    createElement("button", { className: "link", onclick: () => reviewItems(cases) }, name),
    [createElement("b", {}, formatNumber((100 * times) / opportunities, "%")), ` (${times}/${opportunities})`],
    formatCases(cases),
  ]);
  return createElement(
    "div",
    { className: "scroll" },
    createTable("processes", ["process", "occurrence", "cases"], rows),
  );
}

function createSoundTable(sounds, positions) {
  const byPhone = [...Map.groupBy(sounds, (sound) => sound.phone)].sort(([a], [b]) => (a < b ? -1 : 1));
  const rows = byPhone.map(([phone, own]) => [
    [own[0].ipa, " ", createElement("small", {}, phone)],
    ...positions.map((position) =>
      own
        .filter((sound) => sound.position === position)
        .sort((a, b) => a.is_imitation - b.is_imitation)
        .map(createSoundCell),
    ),
  ]);
  return createTable(
    `sound-table columns-${positions.length}`,
    ["sound", ...positions.map((position) => `position_${position}`)],
    rows,
  );
}

function createSoundCell({ phone, is_imitation: isImitation, tried, correct, unsure, errors, items }) {
  const [verdict, sign] =
    correct === tried ? ["good", ""] : correct + unsure === tried ? ["doubt", " ?"] : ["wrong", " ✗"];
  const formatHeard = (heard) =>
    heard === OMITTED
      ? formatMessage("omitted")
      : heard === phone
        ? formatMessage("distorted")
        : `→${formatPhone(heard)}`;
  return createElement(
    "button",
    { className: `${verdict}${isImitation ? " imitation" : ""}`, onclick: () => reviewItems(items) },
    isImitation && createElement("i", {}, formatMessage("imitated"), " "),
    createElement("b", {}, `${correct}/`, createElement("wbr"), `${tried}${sign}`),
    createElement(
      "span",
      {},
      errors.map(([heard, count]) => formatHeard(heard) + (count > 1 ? `\u00a0×${count}` : "")).join(", "),
    ),
  );
}

function createInventory(counts, sounds) {
  const createRow = (key, className, names) =>
    names.length > 0 &&
    createElement(
      "p",
      { className: "row inventory" },
      createElement("span", { className: "faint" }, formatMessage(key)),
      names
        .sort()
        .map((name) =>
          createElement(
            "span",
            { className: `sound ${className}`, title: `${name} ×${counts.get(name) ?? 0}` },
            formatPhone(name),
          ),
        ),
    );
  const missing = [...new Set(sounds.map((sound) => sound.phone))].filter((name) => !counts.has(name));
  return [
    createRow("inventory_made", "good", [...counts.keys()]),
    createRow("inventory_missing", "plain missing", missing),
  ];
}
