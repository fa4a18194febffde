// Builds elements. Strings become text nodes, so users' text is never parsed as HTML.

/** Return a new element. `properties` are DOM properties, and `children` may be nested or hold null and false. */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  replaceChildren(element, children);
  return element;
}

/** Replace the children of `element`, with `children` as in `createElement`. */
export function replaceChildren(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) fragment.append(child);
  element.replaceChildren(fragment);
}

/** Return `seconds` as minutes and seconds, such as "1:05". */
export function formatTime(seconds) {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}
