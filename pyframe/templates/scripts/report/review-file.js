// Saves the review as a file that pyframe reads, and opens such a file again. docs/summaries.md has its format.

import { recordings } from "pyframe/report/corpus.js";
import { formatMessage } from "pyframe/report/page-data.js";

// Long enough to read the confirmation, which covers part of the page.
const CONFIRMATION_MILLISECONDS = 10_000;
const unsavedBar = document.getElementById("unsaved"),
  savedBar = document.getElementById("saved");
const problem = document.getElementById("problem"),
  fileInput = document.getElementById("review-file");

function saveReview() {
  // The audio's path is relative to the page. A page in a notebook has no address.
  const page = location.protocol === "file:" ? location.href.split("#")[0] : undefined;
  const lines = recordings.map(({ result, source, words, isChecked }) => {
    const review = words.map((word) => word.toEntry()).filter(Boolean);
    return `${JSON.stringify({ review, is_checked: isChecked, page, source, result })}\n`;
  });
  const stem = page ? decodeURIComponent(location.pathname.split("/").at(-1)).replace(/\.html$/i, "") : "report";
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(new Blob(lines, { type: "application/jsonl" })),
    download: `${stem}.review.jsonl`,
  });
  link.click();
  unsavedBar.hidden = true;
  Object.assign(savedBar, { hidden: false, textContent: formatMessage("saved", { name: link.download }) });
  setTimeout(() => (savedBar.hidden = true), CONFIRMATION_MILLISECONDS);
}

/** Return the lines of the review `text`, or null unless they are for exactly this page's results. */
function parseReview(text) {
  try {
    const lines = text
      .split("\n")
      .filter((line) => line.trim())
      .map((line) => JSON.parse(line));
    const isMatch = (line, index) =>
      Array.isArray(line.review) && JSON.stringify(line.result) === JSON.stringify(recordings[index].result);
    return lines.length === recordings.length && lines.every(isMatch) ? lines : null;
  } catch {
    return null;
  }
}

async function openReview(file) {
  const lines = parseReview(await file.text());
  Object.assign(problem, {
    hidden: Boolean(lines),
    textContent: formatMessage("review_mismatch", { name: file.name }),
  });
  if (!lines || (!unsavedBar.hidden && !confirm(formatMessage("confirm_discard")))) return;
  recordings.forEach((recording, index) => {
    const { review, is_checked: isChecked } = lines[index];
    const wasChanged = recording.isChecked || recording.words.some((word) => word.toEntry());
    if (!recording.isJudged || !(wasChanged || isChecked || review.length)) return;
    const entries = new Map(review.map((entry) => [entry.word_index, entry]));
    for (const word of recording.words) word.loadEntry(entries.get(word.index));
    Object.assign(recording, { isChecked: Boolean(isChecked) }).notifyChange();
  });
  unsavedBar.hidden = true;
}

addEventListener("reviewchange", () => ([unsavedBar.hidden, savedBar.hidden] = [false, true]));
addEventListener("beforeunload", (event) => unsavedBar.hidden || event.preventDefault());
for (const button of document.querySelectorAll(".save-review")) button.addEventListener("click", saveReview);
document.getElementById("open-review")?.addEventListener("click", () => fileInput.click());
fileInput?.addEventListener("change", async () => {
  if (fileInput.files.length) await openReview(fileInput.files[0]);
  fileInput.value = ""; // so that the same file can be chosen again
});
