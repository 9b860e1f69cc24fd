// Elements are built from nodes and never parsed from strings, so a name is always text.

export const byId = (id) => document.getElementById(id);

export function setAttributes(element, { colour, ...attributes }) {
  if (colour) element.style.setProperty("--colour", colour);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element[key] = value;
    else if (value === false) element.removeAttribute(key);
    else element.setAttribute(key, value);
  }
  return element;
}

function fill(element, attributes, children) {
  element.append(...children);
  return setAttributes(element, attributes);
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const icon = (name) =>
  svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: `#icon-${name}` }));

export const shape = (part, attributes = {}) =>
  svg("path", { d: part.path, colour: part.colour, class: part.bare ? "shape bare" : "shape", ...attributes });

export const picture = (view) =>
  svg("svg", { viewBox: `0 0 ${view.grid} ${view.grid}` }, ...view.parts.map((part) => shape(part)));

export const swatchAndName = (colour, name = "") => [
  html("span", { class: "swatch", colour }),
  html("span", { class: "name" }, name),
];

/** Show a text, or hide the element if there is none. */
export function showText(element, text) {
  element.hidden = !text;
  element.textContent = text ?? "";
}

/** Set a field's value. One that has it already keeps its caret and its own undo history. */
export function showValue(field, value) {
  if (field.value !== value) field.value = value;
}

/**
 * Give `parent` one child for each item: `create(item)` the first time, and `refresh(child, item)` every time. Children
 * outlast a redrawing, because replacing a button would take the focus from it, or swallow a click that has begun.
 */
export function showList(parent, items, keyOf, create, refresh = () => {}) {
  const keys = items.map((item) => String(keyOf(item)));
  for (const child of [...parent.children]) if (!keys.includes(child.dataset.key)) child.remove();
  const children = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  items.forEach((item, i) => {
    const child = children.get(keys[i]) ?? setAttributes(create(item), { "data-key": keys[i] });
    refresh(child, item);
    if (parent.children[i] !== child) parent.insertBefore(child, parent.children[i] ?? null);
  });
}

let lastClicked = null;

/** A click handler for a control that leaves its list. The second half of a double click would hit the next one. */
export const singleClick = (action) => (event) => {
  if (event.detail < 2 || event.currentTarget === lastClicked) action();
  if (event.detail < 2) lastClicked = event.currentTarget;
};
