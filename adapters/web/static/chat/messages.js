// One message of each kind.

import { useState } from "../vendor/preact-hooks.js";
import { gateway, randomId } from "../gateway.js";
import { Banner, copy, html } from "../ui.js";
import { words } from "../words.js";
import { SharedFile } from "./files.js";
import { Markdown } from "./markdown.js";

const LONGEST_SHOWN = 1500;

const Files = ({ message, conversation }) =>
  message.files &&
  html`<div class="files">
    ${message.files.map((file) => html`<${SharedFile} key=${file.id} file=${file} conversation=${conversation} />`)}
  </div>`;

function Editor({ message, conversation, onClose }) {
  const [text, setText] = useState(message.text);
  const [error, setError] = useState("");
  const save = (event) => {
    event.preventDefault();
    conversation.edit(message.runId, text).then(onClose, (failure) => setError(failure.message));
  };
  return html`
    <form class="editor" onSubmit=${save} onKeyDown=${(event) => event.key === "Escape" && onClose()}>
      <textarea
        aria-label=${words.editMessage}
        required
        value=${text}
        ref=${focused}
        onInput=${(event) => setText(event.target.value)}
      />
      <${Banner} isError text=${error} />
      <div class="buttons">
        <button type="button" onClick=${onClose}>${words.cancel}</button>
        <button class="primary">${words.save}</button>
      </div>
    </form>
  `;
}

function focused(field) {
  field?.focus();
}

function Asked({ message, conversation }) {
  const [isEditing, setEditing] = useState(false);
  const [isWhole, setWhole] = useState(false);
  const { text, runId, edited } = message;
  const isWaiting = conversation.queue.indexOf(runId) > 0;
  const isCut = text.length > LONGEST_SHOWN && !isWhole;
  if (isEditing) return html`<${Editor} message=${message} conversation=${conversation} onClose=${() => setEditing(false)} />`;
  return html`
    <${Files} message=${message} conversation=${conversation} />
    ${text && html`<div class="bubble plain" dir="auto">${isCut ? `${text.slice(0, LONGEST_SHOWN / 2)}…` : text}</div>`}
    <footer>
      ${isCut && html`<button class="quiet" onClick=${() => setWhole(true)}>${words.showAll(text.length)}</button>`}
      ${edited && html`<span>${words.edited}</span>`}
      ${isWaiting && html`<span>${words.waiting}</span>`}
      ${isWaiting && text && html`<button class="quiet" onClick=${() => setEditing(true)}>${words.edit}</button>`}
    </footer>
  `;
}

const Answer = ({ message, isLive }) => html`
  <${Markdown} text=${message.text} />
  ${!isLive &&
  html`<footer>
    <button class="quiet" aria-label=${words.copyAnswer} onClick=${(event) => copy(message.text, event.target)}>
      ${words.copy}
    </button>
  </footer>`}
`;

const Thinking = ({ message, isLive }) => html`
  <details open=${isLive}>
    <summary>${words.thinking}</summary>
    <div class="plain" dir="auto">${message.text}</div>
  </details>
`;

function Said({ message, conversation }) {
  const press = (command) => conversation.attempt(() => conversation.send(command, randomId()));
  return html`
    <div class="plain" dir="auto">${message.text}</div>
    ${message.code && html`<pre class="plain">${message.code}</pre>`}
    ${message.buttons &&
    html`<div class="buttons">
      ${message.buttons.map(
        ({ label, command }) => html`<button disabled=${!gateway.may("write")} onClick=${() => press(command)}>${label}</button>`,
      )}
    </div>`}
  `;
}

const VIEWS = { user: Asked, answer: Answer, thinking: Thinking, file: Files };

export function Message(props) {
  const { message, isLive } = props;
  return html`
    <article class="message ${message.kind} ${isLive ? "live" : ""}" aria-hidden=${isLive ? "true" : null}>
      <${VIEWS[message.kind] ?? Said} ...${props} />
    </article>
  `;
}
