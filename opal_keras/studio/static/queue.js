// The one queue of the user's actions. They run one at a time and in order, each on what those before it left.
//
// An action has:
//   label        what it does, as in "move the head"
//   run(ask)     does it; `ask` calls the server
//   work, part   the key of the work and the id of the part that it edits, if any
//   preview      box => box: what to show of it until it has run
//   gesture      actions that share one, such as the steps of a drag, replace each other while they wait
//   disposable   whether the next of its gesture stops it even while it runs

import { call, Refusal } from "./api.js";
import { state, update } from "./store.js";

let running = null;

export function enqueue(action) {
  const replaced = (other) => action.gesture && other.gesture === action.gesture;
  if (running?.action.disposable && replaced(running.action)) running.abort();
  const kept = state.queue.filter((other) => other === running?.action || !replaced(other));
  update({ queue: [...kept, action], notice: null });
  if (!running) drain();
}

/** Give up the running action and all that wait. */
export function cancelAll() {
  running?.abort();
  update({ queue: [] });
}

async function drain() {
  while (state.queue.length) {
    const [action] = state.queue;
    const controller = new AbortController();
    const { signal } = controller;
    running = { action, abort: () => controller.abort() };
    try {
      await action.run((path, data) => call(path, data, { signal }));
    } catch (error) {
      if (!signal.aborted) report(action, error);
    }
    update({ queue: state.queue.filter((other) => other !== action) });
  }
  running = null;
}

function report({ label }, error) {
  const { message, details } = error instanceof Refusal ? error : { message: "", details: String(error) };
  update({ notice: { text: `Could not ${label}. ${message}`, details, failed: true } });
}
