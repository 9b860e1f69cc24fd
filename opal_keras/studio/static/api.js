// Calls to the server. One that gets no answer is sent again until it has one or is cancelled.

import { state, update } from "./store.js";

const PATIENCE = 10_000; // milliseconds; it doubles each time, so that a slow model gets to finish
const PAUSE = 1000;

/** An error whose message is fit to show. */
export class Refusal extends Error {
  constructor(message, details = "") {
    super(message);
    this.details = details;
  }
}

async function attempt(path, options, patience) {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), patience);
  try {
    const signal = AbortSignal.any([late.signal, options.signal].filter(Boolean));
    const response = await fetch(`api/${path}`, { ...options, signal });
    return { response, body: await response.blob() };
  } catch {
    options.signal?.throwIfAborted();
    return { late: late.signal.aborted };
  } finally {
    clearTimeout(timer);
  }
}

async function answer(path, options) {
  let patience = PATIENCE;
  let reply = await attempt(path, options, patience);
  if (reply.response) return reply;
  update({ unanswered: state.unanswered + 1 });
  try {
    while (!reply.response) {
      if (reply.late) patience *= 2;
      else await new Promise((resolve) => setTimeout(resolve, PAUSE));
      reply = await attempt(path, options, patience);
    }
    return reply;
  } finally {
    update({ unanswered: state.unanswered - 1 });
  }
}

/** GET `path`, or POST `data` to it. Returns the reply's JSON, or a blob if it is a file. */
export async function call(path, data, { signal, method = data ? "POST" : "GET" } = {}) {
  const headers = { "Content-Type": "application/json" };
  const { response, body } = await answer(path, { method, headers, body: JSON.stringify(data), signal });
  const content = body.type === "application/json" ? JSON.parse(await body.text()) : body;
  signal?.throwIfAborted();
  if (response.ok) return content;
  throw new Refusal(content.error ?? "The studio ran into a fault. Its terminal tells more.", content.details);
}

export const randomSeed = () => Math.floor(Math.random() * 2 ** 31);
