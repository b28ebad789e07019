// The state of one open chat: its settings, its messages, and the answer that is being written.

import { faultOf, follow, gateway } from "../gateway.js";
import { patchValue } from "../settings.js";
import { coalesced, Observable } from "../ui.js";

const MOST_MESSAGES = 500;
const LINGERING = 250; // ms for which a retracted preview waits for the answer that replaces it

export class Conversation extends Observable {
  row = null;
  models = [];
  queue = []; // run ids, the running one first
  messages = [];
  preview = null;
  picks = {};
  begun = new Set(); // runs that this page has seen at the front of the queue
  interrupted = new Set();
  notice = "";
  error = "";
  #patches = new Set();
  #instance = gateway.hello.instance;
  #sinceLoad = [];
  #lingering = 0;

  constructor(key) {
    super();
    this.key = key;
  }

  /** Returns a function that closes it. */
  open() {
    return follow(() => this.attempt(() => this.#load()), {
      chat: (event) => event.sessionKey === this.key && this.#take(event),
      "sessions.changed": ({ keys }) => keys.includes(this.key) && this.refresh(),
    });
  }

  refresh = coalesced(() => this.attempt(() => this.#readRow()), 30);

  async attempt(work) {
    try {
      await work();
    } catch (error) {
      this.update({ error: faultOf(error) || this.error });
    }
  }

  pick(field, word) {
    const patch = gateway.insist("sessions.patch", { key: this.key, [field]: patchValue(field, word) });
    this.#patches.add(patch);
    this.update({ picks: { ...this.picks, [field]: word }, error: "", notice: "" });
    const settle = (fields) => {
      this.#patches.delete(patch);
      const isLatest = this.picks[field] === word;
      this.update({ ...fields, picks: isLatest ? { ...this.picks, [field]: undefined } : this.picks });
    };
    patch.then(
      ({ entry, notice }) => settle({ row: entry, notice }),
      (error) => settle({ error: error.message }),
    );
  }

  get isPatching() {
    return this.#patches.size > 0;
  }

  /** Rejects as soon as a pending patch does. */
  async patched() {
    while (this.isPatching) await Promise.all(this.#patches);
  }

  async send(message, idempotencyKey, attachments = []) {
    await this.patched();
    await gateway.insist("chat.send", { sessionKey: this.key, message, idempotencyKey, attachments });
    this.update({ error: "", notice: "" });
    this.refresh();
  }

  stop() {
    return this.attempt(() => gateway.call("chat.abort", { sessionKey: this.key }));
  }

  edit(runId, message) {
    return gateway.call("chat.edit", { sessionKey: this.key, runId, message });
  }

  async #load() {
    if (!gateway.isOpen) return;
    if (this.#instance !== gateway.hello.instance && this.queue[0]) this.interrupted.add(this.queue[0]);
    this.#instance = gateway.hello.instance;
    this.#sinceLoad = [];
    this.preview = null;
    await gateway.call("sessions.watch", { key: this.key });
    const { messages } = await gateway.call("chat.history", { sessionKey: this.key, limit: MOST_MESSAGES });
    this.messages = this.#sinceLoad.reduce(withMessage, messages);
    this.#sinceLoad = null;
    await this.#readRow();
  }

  async #readRow() {
    const { entry, queue } = await gateway.call("sessions.get", { key: this.key });
    const models = await gateway.models(entry.agent);
    if (this.preview && !queue.includes(this.preview.runId)) this.#retract();
    this.begun.add(queue[0]);
    this.update({ row: entry, queue, models });
  }

  #take({ state, message, runId }) {
    if (state === "reset") this.update({ messages: [], preview: null });
    if (state === "retracted") this.#retract();
    if (state === "delta") {
      clearTimeout(this.#lingering);
      this.update({ preview: message });
    }
    if (state === "final") {
      this.#sinceLoad?.push(message);
      const isReplaced = message.kind === "answer" && this.preview?.runId === runId;
      this.update({ messages: withMessage(this.messages, message), preview: isReplaced ? null : this.preview });
      this.refresh();
    }
  }

  #retract() {
    clearTimeout(this.#lingering);
    this.#lingering = setTimeout(() => this.update({ preview: null }), LINGERING);
  }
}

function withMessage(messages, message) {
  const at = messages.findLastIndex(({ id }) => id === message.id);
  return at < 0 ? [...messages.slice(1 - MOST_MESSAGES), message] : messages.with(at, message);
}

/** A message that had to wait is shown where its turn came: after the answers to those before it. */
export function inReadingOrder({ messages, queue, begun }) {
  const asked = new Map(messages.flatMap(({ role, runId }, at) => (role === "user" ? [[runId, at]] : [])));
  const place = ({ role, runId }, at) => {
    if (role !== "user" || !runId) return at;
    let behind = at;
    for (let later = at + 1; later < messages.length; later++) {
      const other = messages[later];
      if (other.runId === runId) return behind + 0.5;
      if (other.role !== "user" && asked.get(other.runId) < at) behind = later;
    }
    return queue.includes(runId) || begun.has(runId) ? behind + 0.5 : at;
  };
  const placed = messages.map((message, at) => [place(message, at), message]);
  return placed.sort(([one], [other]) => one - other).map(([, message]) => message);
}
