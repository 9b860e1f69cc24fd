// Elements are built from nodes and never parsed from strings, so a name is always text.

export const byId = (id) => document.getElementById(id);

function fill(element, { colour, ...attributes }, children) {
  if (colour) element.style.setProperty("--colour", colour);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false) element.setAttribute(key, value);
  }
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const icon = (name) => svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: `#icon-${name}` }));

export const shape = (part, attributes = {}) =>
  svg("path", { d: part.path, colour: part.colour, class: part.bare ? "shape bare" : "shape", ...attributes });

/** Replace the children, and keep the keyboard on the control with the same `data-key`. */
export function refill(parent, children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...children);
  if (key) [...parent.querySelectorAll("[data-key]")].find((control) => control.dataset.key === key)?.focus();
}
