// What is in the message box. It stays there until the gateway has stored it.

import { bytes } from "../format.js";
import { gateway, randomId } from "../gateway.js";
import { Observable } from "../ui.js";
import { words } from "../words.js";

const LONGEST_KEPT = 100_000; // the browser's storage is small
const FRAME_ROOM = 20_000; // bytes for the rest of a request

const kindOf = ({ type }) => (type.startsWith("image/") ? "image" : type.startsWith("audio/") ? "voice" : "file");

export class Draft extends Observable {
  files = [];
  isSending = false;
  #conversation;
  #storedAs;

  constructor(conversation) {
    super();
    this.#conversation = conversation;
    this.#storedAs = `mullbot.draft.${conversation.key}`;
    this.text = sessionStorage.getItem(this.#storedAs) ?? "";
  }

  get isEmpty() {
    return !this.text.trim() && !this.files.length;
  }

  type(text) {
    if (text && text.length < LONGEST_KEPT) sessionStorage.setItem(this.#storedAs, text);
    else sessionStorage.removeItem(this.#storedAs);
    this.update({ text });
  }

  attach(files) {
    for (const file of files) {
      try {
        this.#check(file, this.files.length);
        this.update({ files: [...this.files, file] });
      } catch (error) {
        this.#conversation.update({ error: error.message });
      }
    }
  }

  detach(file) {
    this.update({ files: this.files.filter((other) => other !== file) });
  }

  async send() {
    if (this.isEmpty || this.isSending) return;
    const { text, files } = this;
    this.update({ isSending: true });
    try {
      const [, [message, attachments]] = await Promise.all([this.#conversation.patched(), this.#packed(text, files)]);
      await this.#conversation.send(message, randomId(), attachments);
      this.files = this.files.filter((file) => !files.includes(file));
      this.type(this.text.startsWith(text) ? this.text.slice(text.length) : this.text);
    } catch (error) {
      this.#conversation.update({ error: words.notSent(error.message) });
    }
    this.update({ isSending: false });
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
    const response = await gateway.files({ session: this.#conversation.key }, { method: "PUT", body: file });
    return { ...(await response.json()), name: file.name, mime: file.type, kind };
  }

  #check(file, others) {
    const { uploadBytes, attachments } = gateway.hello.limits;
    if (file.size > uploadBytes) throw new Error(words.tooLarge(file.name, bytes(uploadBytes)));
    if (others >= attachments) throw new Error(words.tooMany(attachments));
  }
}
