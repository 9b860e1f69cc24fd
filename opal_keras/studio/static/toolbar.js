// The buttons around the canvas, its caption, and the tabs of a narrow screen.

import { fit } from "./camera.js";
import { mirror, reshuffle } from "./edits.js";
import { byId, html } from "./elements.js";
import { showSimilar } from "./request.js";
import { openView, openWork, state, update, watch } from "./store.js";
import { redo, shelve, undo } from "./works.js";

const toggleBoxes = () => update({ showBoxes: !state.showBoxes });
const ACTIONS = { undo, redo, reshuffle, mirror, fit, similar: showSimilar, keep: shelve, "show-boxes": toggleBoxes };

function drawButtons(work, queue, showBoxes, zoom) {
  const pending = queue.some((action) => action.work === state.open && !action.disposable);
  byId("undo").disabled = !work?.past.length && !pending;
  byId("redo").disabled = !work?.future.length && !pending;
  for (const id of ["download", "reshuffle", "similar", "mirror"]) byId(id).disabled = !work;
  byId("keep").disabled = !work || Boolean(work.shelved);
  byId("show-boxes").setAttribute("aria-pressed", showBoxes);
  byId("fit").hidden = zoom.factor === 1;
}

function drawCaption(view) {
  if (!view) return;
  const count = `${view.parts.length} part${view.parts.length === 1 ? "" : "s"}`;
  byId("caption").replaceChildren(html("b", {}, view.layout.category), count, html("span", {}, view.flaws.join(" ")));
}

export function startToolbar() {
  const tabs = document.querySelectorAll("nav button");
  for (const [id, action] of Object.entries(ACTIONS)) byId(id).addEventListener("click", () => action());
  for (const button of tabs) button.onclick = () => update({ tab: button.dataset.tab });
  watch(() => [openWork(), state.queue, state.showBoxes, state.zoom], drawButtons);
  watch(() => [openView()], drawCaption);
  watch(
    () => [state.tab],
    (tab) => {
      document.body.dataset.tab = tab;
      for (const button of tabs) button.setAttribute("aria-pressed", button.dataset.tab === tab);
    },
  );
}
