// The message box, with its attachments, suggestions and pickers.

import { useLayoutEffect, useRef, useState } from "../vendor/preact-hooks.js";
import { bytes } from "../format.js";
import { SettingMenu } from "../settings.js";
import { html, Icon, IconButton, useObserved } from "../ui.js";
import { words } from "../words.js";
import { suggestions } from "./completion.js";
import { Recorder } from "./recorder.js";

const PICKERS = ["model", "thinkingLevel", "fastMode", "reasoningLevel"];
const hasKeyboard = matchMedia("(pointer: fine), (pointer: none)").matches; // on a phone, Enter starts a new line

const Picker = ({ field, conversation }) => html`
  <div class="picker">
    <label for=${field}>${words.settings[field]}</label>
    <${SettingMenu}
      id=${field}
      field=${field}
      row=${conversation.row}
      models=${conversation.models}
      picked=${conversation.picks[field]}
      title=${words.from(conversation.row.effective[field].source)}
      onPick=${(word) => conversation.pick(field, word)}
    />
  </div>
`;

const Suggestions = ({ offered, active, onTake }) => html`
  <ul class="suggestions" id="suggestions" role="listbox" aria-label=${words.commands}>
    ${offered.map(
      (one, at) => html`
        <li
          id="suggestion-${at}"
          role="option"
          aria-selected=${at === active}
          ref=${(item) => void (at === active && item?.scrollIntoView({ block: "nearest" }))}
          onMouseDown=${(event) => event.preventDefault()}
          onClick=${() => onTake(one)}
        >
          <b>${one.word}</b><span>${one.hint}</span>
        </li>
      `,
    )}
  </ul>
`;

const Attached = ({ file, draft }) => html`
  <span class="chip">
    <${Icon} name="file" /><span>${file.name}</span><small>${bytes(file.size)}</small>
    <${IconButton} icon="close" label=${words.remove(file.name)} onClick=${() => draft.detach(file)} />
  </span>
`;

export function Composer({ conversation, draft, onSend }) {
  useObserved(draft);
  const box = useRef();
  const chooser = useRef();
  const [caret, setCaret] = useState(0); // 0 hides the suggestions
  const [active, setActive] = useState(-1);
  const offered = suggestions(draft.text.slice(0, caret), conversation.row, conversation.models);

  useLayoutEffect(() => void (hasKeyboard && box.current.focus()), []);
  useLayoutEffect(() => {
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [draft.text]);

  const typed = () => {
    draft.type(box.current.value);
    setCaret(box.current.selectionStart);
    setActive(-1);
  };
  const take = ({ word, typed: count }) => {
    box.current.setRangeText(`${word} `, caret - count, caret, "end");
    typed();
  };
  const send = (event) => {
    event.preventDefault();
    setCaret(0);
    onSend();
    draft.send();
  };
  const move = (step) => setActive((Math.max(active, step > 0 ? -1 : 0) + step + offered.length) % offered.length);

  const onKeyDown = (event) => {
    if (event.isComposing || event.shiftKey) return;
    const whileOffered = {
      ArrowDown: () => move(1),
      ArrowUp: () => move(-1),
      Tab: () => take(offered[Math.max(active, 0)]),
      Escape: () => setCaret(0),
      Enter: active >= 0 && (() => take(offered[active])),
    };
    const action = offered.length > 0 && whileOffered[event.key];
    if (action) {
      event.preventDefault();
      action();
    } else if (event.key === "Enter" && hasKeyboard) {
      send(event);
    }
  };
  const onPaste = (event) => {
    // Spreadsheets put a picture of their cells beside the text, and the text is what was meant.
    if (!event.clipboardData.files.length || event.clipboardData.types.includes("text/rtf")) return;
    event.preventDefault();
    draft.attach(event.clipboardData.files);
  };
  const onChosen = () => {
    draft.attach(chooser.current.files);
    chooser.current.value = "";
  };

  return html`
    <form class="composer" aria-busy=${draft.isSending} onSubmit=${send}>
      ${offered.length > 0 && html`<${Suggestions} offered=${offered} active=${active} onTake=${take} />`}
      ${draft.files.length > 0 &&
      html`<div class="files">${draft.files.map((file) => html`<${Attached} file=${file} draft=${draft} />`)}</div>`}
      <div class="writing">
        <input type="file" multiple hidden ref=${chooser} onChange=${onChosen} />
        <${IconButton} icon="plus" label=${words.attach} onClick=${() => chooser.current.click()} />
        <textarea
          rows="1"
          dir="auto"
          ref=${box}
          value=${draft.text}
          placeholder=${words.placeholder}
          aria-label=${words.message}
          aria-autocomplete="list"
          aria-controls="suggestions"
          aria-activedescendant=${offered[active] ? `suggestion-${active}` : null}
          onInput=${typed}
          onKeyDown=${onKeyDown}
          onPaste=${onPaste}
          onBlur=${() => setCaret(0)}
        />
        <${Recorder} onRecorded=${(file) => draft.attach([file])} onError=${(error) => conversation.update({ error })} />
        ${conversation.queue.length > 0 &&
        html`<${IconButton} icon="stop" kind="stop" label=${words.stop} onClick=${() => conversation.stop()} />`}
        <${IconButton} type="submit" icon="up" kind="primary" label=${words.send} disabled=${draft.isEmpty || draft.isSending} />
      </div>
      <div class="pickers">${PICKERS.map((field) => html`<${Picker} field=${field} conversation=${conversation} />`)}</div>
    </form>
  `;
}
