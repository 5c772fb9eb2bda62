// The address holds all that is chosen, as `#PART?NAME=VALUE&…`. The pages draw from it, so Back and links work.

/** @typedef {{part: string, choices: URLSearchParams}} Address */
/** A part of the report. `show` draws the address's choices. @typedef {{element: HTMLElement, show?: (choices: URLSearchParams, isArrival: boolean) => unknown}} Page */

const RETRY_MILLISECONDS = 1000;

/** What the page shows. The browser's own address can lag behind it. */
const visit = { hash: location.hash, gesture: "", retry: 0, onChange: () => {} };

/** @param {Address} address */
export function hashFor({ part, choices }) {
  return `#${encodeURI(part)}${choices.size ? `?${choices}` : ""}`;
}

/** @returns {Address} */
export function currentAddress() {
  const [part, ...query] = visit.hash.slice(1).split("?");
  const choices = new URLSearchParams(query.join("?"));
  try {
    return { part: decodeURI(part), choices };
  } catch {
    return { part, choices };
  }
}

/** Browsers refuse rapid changes to the history, as when a key is held down. @param {"pushState" | "replaceState"} method */
function record(method) {
  clearTimeout(visit.retry);
  try {
    history[method](null, "", visit.hash);
  } catch {
    // Firefox throws where Chromium does nothing. Both are tried again below.
  }
  if (location.hash !== visit.hash) visit.retry = setTimeout(() => record(method), RETRY_MILLISECONDS);
}

/**
 * Takes a step that Back undoes. Successive steps of one `gesture`, such as typing, count as one.
 * @param {string} part @param {Record<string, string | null>} changes A null removes the choice.
 */
export function navigate(part, changes, gesture = "") {
  const { choices } = currentAddress();
  const before = String(choices);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) choices.delete(name);
    else choices.set(name, value);
  }
  if (String(choices) === before) return;
  visit.hash = hashFor({ part, choices });
  record(gesture && gesture === visit.gesture ? "replaceState" : "pushState");
  visit.gesture = gesture;
  visit.onChange();
}

/** @param {() => void} onChange */
export function watchAddress(onChange) {
  Object.assign(visit, { hash: location.hash, onChange });
  addEventListener("popstate", () => {
    clearTimeout(visit.retry);
    Object.assign(visit, { hash: location.hash, gesture: "" });
    onChange();
  });
}
