// What all recordings of the page share. See writers/report_data.py.

export const pageData = JSON.parse(document.getElementById("page-data").textContent);
const pluralRules = new Intl.PluralRules(document.documentElement.lang || "en");

/** Return the text of `key` in the translation's table [report], with `values` in its fields. */
export function formatMessage(key, values = {}) {
  let template = pageData.messages[key];
  if (typeof template !== "string") template = template[pluralRules.select(values.count)] ?? template.other;
  return template.replace(/\{\{|\}\}|\{(\w+)\}/g, (match, name) => (name ? values[name] : match[0]));
}

/** Return the object of an observation that is stored as an array. */
export function parseObservation(values) {
  return Object.fromEntries(pageData.observationFields.map((name, index) => [name, values[index]]));
}

/** Return `value` rounded, with `unit`, or a dash if it is missing. */
export const formatNumber = (value, unit = "") => (value == null ? "–" : `${Math.round(value)}${unit}`);
