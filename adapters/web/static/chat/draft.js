// What is in the message box. It stays there until the gateway has stored it.

import { bytes } from "../format.js";
import { gateway, randomId } from "../gateway.js";
import { Observable } from "../ui.js";
import { words } from "../words.js";
import { Conversation } from "./conversation.js";

const LONGEST_KEPT = 100_000; // the browser's storage is small
const FRAME_ROOM = 20_000; // bytes for the rest of a request

const kindOf = ({ type }) => (type.startsWith("image/") ? "image" : type.startsWith("audio/") ? "voice" : "file");

const drafts = new Map(); // by session

gateway.on("left", () => {
  drafts.clear();
  sessionStorage.clear();
});

/** A session has one draft, which outlives its page while it holds anything or a pick is on its way. */
export function draftOf(session) {
  for (const [key, draft] of drafts) {
    if (draft.isEmpty && !draft.isSending && !draft.conversation.isPatching) drafts.delete(key);
  }
  if (!drafts.has(session)) drafts.set(session, new Draft(new Conversation(session)));
  return drafts.get(session);
}

class Draft extends Observable {
  files = [];
  isSending = false;
  #storedAs;
  #idempotencyKey; // changes with the content, so that sending the same draft again is harmless

  constructor(conversation) {
    super();
    this.conversation = conversation;
    this.#storedAs = `mullbot.unsent.${conversation.key}`;
    [this.text, this.#idempotencyKey] = JSON.parse(sessionStorage.getItem(this.#storedAs)) ?? ["", randomId()];
  }

  get isEmpty() {
    return !this.text.trim() && !this.files.length;
  }

  type(text) {
    this.#change({ text });
  }

  attach(files) {
    for (const file of files) {
      try {
        this.#check(file, this.files.length);
        this.#change({ files: [...this.files, file] });
      } catch (error) {
        this.conversation.update({ error: error.message });
      }
    }
  }

  detach(file) {
    this.#change({ files: this.files.filter((other) => other !== file) });
  }

  async send() {
    if (this.isEmpty || this.isSending) return;
    const { text, files } = this;
    const idempotencyKey = this.#idempotencyKey;
    this.update({ isSending: true });
    try {
      const [, [message, attachments]] = await Promise.all([this.conversation.patched(), this.#packed(text, files)]);
      if (drafts.get(this.conversation.key) !== this) return; // its writer has signed out
      await this.conversation.send(message, idempotencyKey, attachments);
      this.files = this.files.filter((file) => !files.includes(file));
      this.type(this.text.startsWith(text) ? this.text.slice(text.length) : this.text);
    } catch (error) {
      this.conversation.update({ error: words.notSent(error.message) });
    }
    this.update({ isSending: false });
  }

  #change(fields) {
    this.#idempotencyKey = randomId();
    this.update(fields);
    const isKept = this.text && this.text.length < LONGEST_KEPT;
    if (isKept) sessionStorage.setItem(this.#storedAs, JSON.stringify([this.text, this.#idempotencyKey]));
    else sessionStorage.removeItem(this.#storedAs);
  }

  /** Text that does not fit in a frame travels as a file. */
  async #packed(text, files) {
    const uploads = files.map((file) => [file, kindOf(file)]);
    const fits = new Blob([JSON.stringify(text)]).size < gateway.hello.limits.frameBytes - FRAME_ROOM;
    if (!fits) {
      const paste = new File([text], words.pasteName, { type: "text/plain" });
      this.#check(paste, files.length);
      uploads.push([paste, "paste"]);
    }
    return [fits ? text.toWellFormed() : "", await Promise.all(uploads.map((upload) => this.#upload(...upload)))];
  }

  async #upload(file, kind) {
    const response = await gateway.files({ session: this.conversation.key }, { method: "PUT", body: file });
    return { ...(await response.json()), name: file.name, mime: file.type, kind };
  }

  #check(file, others) {
    const { uploadBytes, attachments } = gateway.hello.limits;
    if (file.size > uploadBytes) throw new Error(words.tooLarge(file.name, bytes(uploadBytes)));
    if (others >= attachments) throw new Error(words.tooMany(attachments));
  }
}
