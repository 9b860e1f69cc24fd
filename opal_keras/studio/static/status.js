// What the studio is doing, and what went wrong. Both show over the canvas, which is always on the screen.

import { byId, showText } from "./elements.js";
import { isSaved } from "./keeper.js";
import { cancelAll } from "./queue.js";
import { state, update, watch } from "./store.js";

const SILENT = "The studio is not answering. Is it still running in its terminal? Your edits will be sent once it is.";

function drawActivity(queue) {
  byId("activity").hidden = !queue.length;
  if (!queue.length) return;
  const { label, gesture } = queue[0];
  const waiting = queue.slice(1).filter((action) => !gesture || action.gesture !== gesture).length;
  byId("activity-text").textContent = `Working: ${label}${waiting ? `, then ${waiting} more` : ""}`;
}

function drawNotice(notice) {
  byId("notice").hidden = !notice;
  if (!notice) return;
  byId("notice").classList.toggle("error", Boolean(notice.failed));
  byId("notice-text").textContent = notice.text;
  byId("notice-undo").hidden = !notice.undo;
  byId("notice-details").hidden = !notice.details;
  byId("notice-details").open = false;
  byId("notice-details").lastElementChild.textContent = notice.details;
}

/** These last exactly as long as their causes. */
function drawTrouble(unanswered, shelfProblem) {
  showText(byId("trouble"), unanswered ? SILENT : shelfProblem && `Your latest edits are not saved. ${shelfProblem}`);
}

export function startStatus() {
  byId("cancel").onclick = cancelAll;
  byId("notice-undo").onclick = () => state.notice.undo();
  byId("dismiss").onclick = () => update({ notice: null });
  watch(() => [state.queue], drawActivity);
  watch(() => [state.notice], drawNotice);
  watch(() => [state.unanswered, state.shelfProblem], drawTrouble);
  watch(
    () => [state.queue.length > 0 || !(isSaved() || state.shelfProblem)],
    (busy) => byId("canvas").setAttribute("aria-busy", busy),
  );
}
