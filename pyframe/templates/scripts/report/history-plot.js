// Plots one speaker's recordings over time. Series differ in marker and dash, not in colour alone.

import { createElement } from "pyframe/shared/dom.js";
import { formatMessage, formatNumber } from "pyframe/report/page-data.js";

// In units of the viewBox.
const WIDTH = 400,
  HEIGHT = 200,
  LEFT = 44,
  RIGHT = WIDTH - 40,
  TOP = 10,
  BOTTOM = HEIGHT - 26,
  MARKER_RADIUS = 4;
const INTERVAL_COUNT = 4,
  MARKERS = ["●", "■"];
// The room that a label of the time axis needs, and the number of its characters.
const LABEL_WIDTH = 84,
  MAX_LABEL_LENGTH = 12;

function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat());
  return element;
}

/** Return the plots of the recording rows `history`, or null if fewer than two were scored. */
export function createHistoryPlots(history) {
  const rows = history.filter((row) => row.recording.isJudged);
  if (rows.length < 2) return null;
  const times = rows.map((row) => Date.parse(row.recording.result.date));
  const isDated = times.every(Number.isFinite) && times.at(-1) > times[0];
  const positions = isDated ? times : rows.map((_, index) => index);
  const points = rows.map((row, index) => ({
    row,
    label: isDated ? row.recording.result.date.slice(0, 10) : row.recording.result.id,
    x: LEFT + ((RIGHT - LEFT) * (positions[index] - positions[0])) / (positions.at(-1) - positions[0]),
  }));
  const maxRate = Math.max(...rows.map((row) => row.words_correct_per_minute ?? 0));
  return createElement(
    "div",
    { className: "plots" },
    createPlot(points, { consonants_correct: "consonants_correct", vowels_correct: "vowels_correct" }, 100, "%"),
    maxRate > 0 &&
      createPlot(points, { words_correct_per_minute: "words_per_minute" }, Math.ceil(maxRate / 40) * 40, ""),
  );
}

/** `series` maps each field of the points' rows to the message key of its title. The y axis is from 0 to `maximum`. */
function createPlot(points, series, maximum, unit) {
  const getY = (value) => BOTTOM - ((BOTTOM - TOP) * value) / maximum;
  const gridLines = Array.from(
    { length: INTERVAL_COUNT + 1 },
    (_, index) => (index * maximum) / INTERVAL_COUNT,
  ).flatMap((value) => [
    createSvgElement("line", { x1: LEFT, x2: RIGHT, y1: getY(value), y2: getY(value) }),
    createSvgElement("text", { x: LEFT - 8, y: getY(value) + 4, "text-anchor": "end" }, formatNumber(value, unit)),
  ]);
  const curves = Object.keys(series).map((field, index) => {
    const present = points
      .filter(({ row }) => row[field] != null)
      .map((point) => ({ ...point, y: getY(point.row[field]) }));
    const markers = present.map(({ x, y, label, row }) => {
      const title = createSvgElement("title", {}, `${label}: ${formatNumber(row[field], unit)}`),
        size = 2 * MARKER_RADIUS;
      return index
        ? createSvgElement("rect", { x: x - MARKER_RADIUS, y: y - MARKER_RADIUS, width: size, height: size }, title)
        : createSvgElement("circle", { cx: x, cy: y, r: MARKER_RADIUS }, title);
    });
    return createSvgElement(
      "g",
      { class: `series-${index}` },
      createSvgElement("polyline", { points: present.map(({ x, y }) => `${x},${y}`).join(" ") }),
      markers,
    );
  });
  const titles = Object.values(series).map((key) => formatMessage(key));
  return createElement(
    "figure",
    {},
    createElement(
      "figcaption",
      {},
      titles.map((title, index) =>
        createElement("span", { className: `series-${index}` }, `${MARKERS[index]} ${title}`),
      ),
    ),
    createSvgElement(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": titles.join(", ") },
      gridLines,
      createTimeLabels(points),
      curves,
    ),
  );
}

/** Label the last point, and as many of the others as fit. */
function createTimeLabels(points) {
  const labelled = [];
  for (const point of points.slice(0, -1)) {
    if (point.x - (labelled.at(-1)?.x ?? -Infinity) >= LABEL_WIDTH && RIGHT - point.x >= LABEL_WIDTH)
      labelled.push(point);
  }
  return [...labelled, points.at(-1)].map(({ x, label }) =>
    createSvgElement(
      "text",
      { x, y: HEIGHT - 6, "text-anchor": "middle" },
      label.length > MAX_LABEL_LENGTH ? `…${label.slice(1 - MAX_LABEL_LENGTH)}` : label,
    ),
  );
}
