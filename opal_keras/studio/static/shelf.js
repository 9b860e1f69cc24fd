// The strip of edited objects under the canvas.

import { byId, html, icon, picture, showList, singleClick } from "./elements.js";
import { findWork, state, watch } from "./store.js";
import { openShelved, unshelve } from "./works.js";

const drawn = new WeakMap(); // the view that each thumbnail shows

function item({ key, category, file, view }) {
  const open = html("button", {
    class: "open",
    "aria-label": `Open kept ${category}`,
    title: category,
    onclick: () => openShelved(findWork(key)),
  });
  if (!view)
    open.append(html("img", { loading: "lazy", alt: "", draggable: "false", src: `api/shelf/${file}/picture` }));
  const remove = {
    class: "remove",
    "aria-label": `Remove kept ${category}`,
    title: "Remove from the shelf",
    onclick: singleClick(() => unshelve(findWork(key))),
  };
  return html("li", {}, open, html("button", remove, icon("close")));
}

function refresh({ firstChild: button }, { key, view }) {
  button.setAttribute("aria-pressed", key === state.open);
  if (view && drawn.get(button) !== view) button.replaceChildren(picture(view));
  drawn.set(button, view);
}

export function startShelf() {
  watch(
    () => [state.works, state.open],
    (works) => {
      const kept = works.filter((work) => work.shelved).sort((a, b) => b.stamp - a.stamp);
      showList(byId("shelf"), kept, (work) => work.key, item, refresh);
      byId("shelf-hint").hidden = kept.length > 0;
    },
  );
}
