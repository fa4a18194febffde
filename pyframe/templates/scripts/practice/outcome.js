// The headline of the latest try, which both exercises show.

import { createElement, replaceChildren } from "../shared/dom.js";

// No cross, which would mark the whole of a child's try as wrong.
const SIGNS = { good: "✓", doubt: "↻", plain: "!" };

/** Show `headline` and `details` in `section`, marked as `verdict`. The focus stays, for the next try. */
export function showOutcome(section, verdict, headline, ...details) {
  const outcome = section.querySelector(".outcome"),
    sign = createElement("i", { ariaHidden: true }, SIGNS[verdict]);
  replaceChildren(outcome, createElement("h2", { className: verdict }, sign, headline), details);
  section.hidden = false;
  document.getElementById("announcement").textContent = outcome.innerText;
  outcome.scrollIntoView({ block: "nearest" });
}

/** Show in `section` that the recording had no speech. */
export function showNoSpeech(section) {
  showOutcome(
    section,
    "plain",
    "No speech was heard",
    createElement("p", {}, "Move closer to the microphone, and try again."),
  );
}
