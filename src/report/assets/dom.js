// Making elements. Every string becomes a text node, so nothing in the data can be markup.

/** @typedef {Node | string | null | undefined | false} Child */

/** Characters that could hide or reorder the text around them. */
const STEERING = /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu;

/** @param {string} text */
export function visible(text) {
  return text.replaceAll("\r\n", "\n").replace(STEERING, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, children) {
  const nodes = document.createDocumentFragment();
  for (const child of children) {
    if (child) nodes.append(typeof child === "string" ? visible(child) : child);
  }
  element.replaceChildren(nodes);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} classes @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  fill(element, children.flat());
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes, children = []) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  fill(element, children);
  return element;
}

/** @param {string} classes @param {() => void} act @param {(Child | Child[])[]} children */
export function button(classes, act, ...children) {
  const element = el("button", classes, ...children);
  element.addEventListener("click", act);
  return element;
}

/** @template {HTMLElement} T @param {T} element @param {string | null | undefined} text */
export function titled(element, text) {
  if (text) element.title = visible(text);
  return element;
}

/** A bar from `start` to `end`, as shares of its track. @param {string} classes @param {number} start @param {number} end */
export function bar(classes, start, end) {
  const element = el("span", `bar ${classes}`);
  element.style.left = `${100 * start}%`;
  element.style.width = `${100 * (end - start)}%`;
  return element;
}

/** A doc, with its `quoted` words as code. @param {string | null | undefined} text */
export function prose(text) {
  return text ? el("p", "doc", text.trim().split("`").map((part, at) => (at % 2 ? el("code", "", part) : part))) : null;
}
