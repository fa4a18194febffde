// Hides the recordings of a corpus that do not match the search box.

import { speakers } from "pyframe/report/corpus.js";
import { summarizeRecording } from "pyframe/report/summary.js";

const search = document.getElementById("search"),
  onlyWrong = document.getElementById("only-wrong");

function filterRecordings() {
  const query = search.value.trim().toLowerCase(),
    isUnfiltered = !query && !onlyWrong?.checked;
  for (const { index, name, recordings } of speakers) {
    const rows = recordings.map((recording) => {
      const isMatch = `${name} ${recording.result.text ?? ""} ${recording.result.id}`.toLowerCase().includes(query);
      const hidden = !isMatch || (onlyWrong?.checked && !summarizeRecording(recording).verdictCounts.wrong);
      return Object.assign(recording.element.closest(".recording"), { hidden });
    });
    document.getElementById(`speaker-${index + 1}`).hidden = !isUnfiltered && rows.every((row) => row.hidden);
  }
  document.getElementById("nothing").hidden = Boolean(document.querySelector(".speaker:not([hidden])"));
}

/** Show every recording again. */
export function clearFilter() {
  search.value = "";
  if (onlyWrong) onlyWrong.checked = false;
  filterRecordings();
}

search?.addEventListener("input", filterRecordings);
onlyWrong?.addEventListener("input", filterRecordings);
