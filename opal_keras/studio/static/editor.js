// The open object, its history, and every edit of it. Views listen for "change" and "problem".
//
// A document is the server's view of an object, and is never modified. Besides:
//   `part.box` is where the user wants the part, and `layout.parts[i].box` where it was last drawn;
//   `source` is the layout before any box was dragged. Redraws start from its masks, so they never pile up.

import { call, randomSeed } from "./api.js";

const HISTORY = 200;
const sameBox = (a, b) => a.every((value, i) => value === b[i]);
const samePart = (a, b) => a.name === b.name && sameBox(a.box, b.box);
const isStale = (doc) => doc.parts.some((part, i) => !sameBox(part.box, doc.layout.parts[i].box));
const lockedIn = (doc) => doc.parts.flatMap((part, i) => (part.locked ? [i] : []));

class Editor extends EventTarget {
  doc = null;
  selected = null;
  past = [];
  future = [];
  #jumps = 0; // counts switches to another document, after which a late answer is dropped
  #gesture = null;
  #redrawing = null;
  #queue = Promise.resolve();
  #queued = 0;

  get part() {
    return this.doc?.parts[this.selected] ?? null;
  }

  get busy() {
    return this.#redrawing !== null || this.#queued > 0;
  }

  /** The document, once every edit so far has been drawn. */
  async settled() {
    await this.#queue;
    await this.#redrawing;
    return this.doc;
  }

  /** Show another object. One that was only being previewed leaves no step in the history. */
  open(view, { preview = false } = {}) {
    if (this.doc && !(preview && this.doc.preview)) this.#checkpoint();
    this.selected = null;
    this.#jump({ ...view, source: view.source ?? view.layout, preview });
  }

  select(index) {
    this.selected = index;
    this.#changed();
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  /** Give a part a box. Calls with the same `gesture` make one step in the history. */
  reshape(index, box, gesture = Symbol()) {
    if (this.doc.parts[index].locked) return;
    if (gesture !== this.#gesture) this.#checkpoint();
    this.#gesture = gesture;
    this.#changePart(index, { box });
  }

  cancel(gesture) {
    if (gesture === this.#gesture) this.#travel(this.past, []);
  }

  toggleLock(index) {
    this.#enqueue(() => {
      this.#checkpoint();
      this.#changePart(index, { locked: !this.doc.parts[index].locked });
    }, index);
  }

  add(name) {
    this.#enqueue(async () => {
      const before = this.doc.parts;
      if (await this.#ask("add", { part: name })) {
        this.select(this.doc.parts.findIndex((part) => !before.some((old) => samePart(old, part))));
      }
    });
  }

  remove(index) {
    const { parts } = this.doc;
    if (parts[index].locked) this.report(`${parts[index].title} is locked. Unlock it to remove it.`);
    else this.#enqueue(() => this.#ask("remove", { part: index }), index);
  }

  reshuffle() {
    this.#enqueue(() => this.#ask("reshuffle", {}));
  }

  report(message) {
    this.dispatchEvent(new CustomEvent("problem", { detail: message }));
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }

  #checkpoint() {
    this.past = [...this.past.slice(1 - HISTORY), this.doc];
    this.future = [];
    this.#gesture = null;
    this.report(null);
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.doc);
    this.#jump(from.pop());
  }

  #jump(doc) {
    const { part } = this;
    if (part && doc.source !== this.doc.source) {
      const index = doc.parts.findIndex((other) => samePart(other, part));
      this.selected = index < 0 ? null : index;
    }
    this.#jumps += 1;
    this.#gesture = null;
    this.#show(doc);
  }

  #changePart(index, change) {
    const parts = this.doc.parts.with(index, { ...this.doc.parts[index], ...change });
    this.#show({ ...this.doc, parts, preview: false });
  }

  #show(doc) {
    this.doc = doc;
    if (isStale(doc)) this.#redrawing ??= this.#redraw();
    this.#changed();
  }

  /** One request at a time, always for the latest boxes, until the picture has caught up. */
  async #redraw() {
    while (isStale(this.doc)) {
      const [sent, jumps] = [this.doc, this.#jumps];
      const parts = sent.parts.map(({ box, locked }, i) => ({ ...(locked ? sent.layout : sent.source).parts[i], box }));
      const request = { layout: { ...sent.source, parts }, locked: lockedIn(sent) };
      const view = await call("redraw", request).catch((error) => this.report(error.message));
      if (jumps !== this.#jumps) continue;
      const now = this.doc;
      this.doc = view
        ? { ...now, ...view, parts: view.parts.map((part, i) => ({ ...part, box: now.parts[i].box })) }
        : { ...now, parts: now.parts.map((part, i) => ({ ...part, box: now.layout.parts[i].box })) };
      this.#changed();
    }
    this.#redrawing = null;
    this.#changed();
  }

  /** Run an edit after those before it. One aimed at a part is dropped if the parts have changed by then. */
  #enqueue(edit, index = null) {
    const { source } = this.doc;
    this.#queued += 1;
    this.#changed();
    this.#queue = this.#queue
      .then(() => this.#redrawing)
      .then(() => (index === null || source === this.doc.source) && edit())
      .catch((error) => this.report(error.message))
      .finally(() => {
        this.#queued -= 1;
        this.#changed();
      });
  }

  async #ask(name, details) {
    const sent = this.doc;
    const view = await call(name, { layout: sent.layout, locked: lockedIn(sent), seed: randomSeed(), ...details });
    if (this.doc !== sent) return false;
    this.#checkpoint();
    this.#jump({ ...view, source: view.layout });
    return true;
  }
}

export const editor = new Editor();
