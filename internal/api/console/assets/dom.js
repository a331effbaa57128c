// Elements are made here, and a string only ever becomes a text node.

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes A function listens to the event that its key names. */

/**
 * Replaces an element's children. Empty text, false, null and undefined are left out.
 * @param {Element} element
 * @param {Children} children
 */
export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child || child === 0) fragment.append(child instanceof Node ? child : String(child));
  };
  add(children);
  element.replaceChildren(fragment);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Children} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Children} children
 */
export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Children} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Makes a part of a page that is redrawn only when its data changes, so that a refresh keeps focus and selection.
 * @template T
 * @param {(data: T) => Child} draw
 */
export function region(draw) {
  const element = h("div", { class: "region" });
  let drawn = "";
  /** @param {T} data */
  const show = (data) => {
    const next = JSON.stringify([data]);
    if (next !== drawn) fill(element, draw(data));
    drawn = next;
  };
  return { element, show };
}
