// The page's recordings, grouped by speaker, and the phones that they mention.

import { formatMessage, pageData } from "pyframe/report/page-data.js";
import { Recording } from "pyframe/report/recording.js";

/** In the order of the input. */
export const recordings = [...document.querySelectorAll("[data-recording]")]
  .map((element) => new Recording(element))
  .sort((a, b) => a.index - b.index);

const byName = Map.groupBy(recordings, ({ result }) => result.speaker ?? null);
for (const { speaker } of pageData.unshown) if (!byName.has(speaker)) byName.set(speaker, []);

/** In the order of the page's sections. */
export const speakers = [...byName].map(([name, ownRecordings], index) => ({
  index,
  name: name || formatMessage("unnamed"),
  recordings: ownRecordings,
  unshown: pageData.unshown.find(({ speaker }) => speaker === name),
}));

/** Return the Recording that contains `element`, if any. */
export const findRecording = (element) => recordings[element.closest("[data-recording]")?.dataset.recording];

let phoneSymbols;

/** Return a Map from the name of each phone to its IPA symbol, or to null if that is unknown. */
export function getPhoneSymbols() {
  if (phoneSymbols) return phoneSymbols;
  phoneSymbols = new Map(Object.entries(pageData.ipaByPhone)); // empty for results that were read from a file
  const addPhone = (name, ipa) => name && phoneSymbols.set(name, ipa ?? phoneSymbols.get(name) ?? null);
  for (const attempt of recordings.flatMap(({ words }) => words).flatMap(({ attempts }) => attempts)) {
    for (const { phone, ipa, heard, heard_ipa: heardIpa, opportunities } of attempt.observations ?? []) {
      addPhone(phone, ipa);
      addPhone(heard, heardIpa);
      for (const name of Object.values(opportunities).flat()) addPhone(name);
    }
  }
  return phoneSymbols;
}

/** Return the IPA symbol of the phone `name`, or its name if that is unknown. */
export const formatPhone = (name) => getPhoneSymbols().get(name) ?? name;
