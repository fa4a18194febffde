// Counts phonological processes against their opportunities. It mirrors records/processes.py.

import { pageData } from "pyframe/report/page-data.js";

const sumBy = (items, getWeight) => items.reduce((total, item) => total + item.count * getWeight(item.observation), 0);

function isPhonePattern({ opportunities, times, weight, isVowel }) {
  const { MIN_PHONE_FRACTION, MIN_PHONE_TIMES, MIN_SURE_PHONE_FRACTION, MIN_PHONE_WEIGHT, MIN_VOWEL_WEIGHT } =
    pageData.processConstants;
  if (isVowel) return weight >= Math.max(MIN_VOWEL_WEIGHT, MIN_PHONE_FRACTION * opportunities);
  const isRepeated = times >= Math.max(MIN_PHONE_TIMES, MIN_PHONE_FRACTION * opportunities);
  return isRepeated || (weight >= MIN_PHONE_WEIGHT && times >= MIN_SURE_PHONE_FRACTION * opportunities);
}

function isProcessReported(total, byPhone) {
  const { MIN_WEIGHT, MIN_WEIGHT_PER_OPPORTUNITY } = pageData.processConstants;
  return total.weight >= MIN_WEIGHT + MIN_WEIGHT_PER_OPPORTUNITY * total.opportunities || byPhone.some(isPhonePattern);
}

/** Return the recurring processes among the assessed `items`, most frequent first, each with its `cases` as items. */
export function listProcesses(items) {
  const itemsByPhone = Map.groupBy(items, (item) => item.observation.phone);
  const casesByProcess = Map.groupBy(
    items.filter((item) => item.observation.process),
    (item) => item.observation.process,
  );
  const processes = [];
  for (const [name, cases] of casesByProcess) {
    const byPhone = [...itemsByPhone.values()].map((phoneItems) => {
      const isSubstituted = phoneItems.some(({ observation }) => observation.process === name && observation.heard);
      return {
        isVowel: phoneItems[0].observation.is_vowel,
        opportunities: sumBy(
          phoneItems,
          (observation) => isSubstituted || Object.hasOwn(observation.opportunities, name),
        ),
        times: sumBy(phoneItems, (observation) => observation.process === name),
        weight: sumBy(phoneItems, (observation) => (observation.process === name ? observation.error_probability : 0)),
      };
    });
    const sumField = (field) => byPhone.reduce((sum, evidence) => sum + evidence[field], 0);
    const total = Object.fromEntries(["opportunities", "times", "weight"].map((field) => [field, sumField(field)]));
    if (
      isProcessReported(
        total,
        byPhone.filter(({ times }) => times),
      )
    )
      processes.push({ name, cases, ...total });
  }
  return processes.sort((a, b) => b.times - a.times || (a.name < b.name ? -1 : 1));
}
