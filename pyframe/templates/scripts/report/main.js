// The report's entry point: builds the tables, and updates them and the recordings after each change of the review.

import { replaceChildren } from "pyframe/shared/dom.js";
import { recordings, speakers } from "pyframe/report/corpus.js";
import { createReadingsTable, createSpeakersTable } from "pyframe/report/corpus-tables.js";
import { updateRecordingView, updateTally } from "pyframe/report/recording-view.js";
import { createSpeakerTables } from "pyframe/report/speaker-tables.js";
import "pyframe/report/review-file.js";
import "pyframe/shared/prompt-keys.js";

/** Call `render` while `details` is open: now, when it is opened, and after a change to a recording among `sources`. */
function renderWhileOpen(details, sources, render) {
  let isStale = true;
  const renderIfStale = () => {
    if (!details.open || !isStale) return;
    isStale = false;
    render();
  };
  details.addEventListener("toggle", renderIfStale);
  addEventListener("reviewchange", ({ detail: recording }) => {
    if (!sources.includes(recording)) return;
    isStale = true;
    queueMicrotask(renderIfStale); // opening a review changes many recordings at once
  });
  renderIfStale();
}

addEventListener("reviewchange", ({ detail: recording }) => updateRecordingView(recording));
recordings.forEach(updateTally);

const speakersTable = document.getElementById("speakers"),
  readings = document.getElementById("readings");
if (speakersTable) {
  const updateSpeakers = createSpeakersTable(speakersTable);
  addEventListener("reviewchange", ({ detail: recording }) => updateSpeakers(recording));
  updateSpeakers();
}
if (readings) renderWhileOpen(readings, recordings, createReadingsTable(readings.querySelector("table")));
for (const details of document.querySelectorAll(".speaker-tables")) {
  const speaker = speakers[details.dataset.speaker];
  renderWhileOpen(details, speaker.recordings, () =>
    replaceChildren(details.lastElementChild, createSpeakerTables(speaker)),
  );
}

// In a notebook, the frame grows to fit.
if (frameElement) {
  new ResizeObserver(() => (frameElement.style.height = `${document.body.offsetHeight + 1}px`)).observe(document.body);
}
