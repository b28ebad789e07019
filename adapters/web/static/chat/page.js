// The chat page.

import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "../vendor/preact-hooks.js";
import { gateway } from "../gateway.js";
import { chatName } from "../sidebar.js";
import { Banner, html, IconButton, useObserved } from "../ui.js";
import { words } from "../words.js";
import { Composer } from "./composer.js";
import { inReadingOrder } from "./conversation.js";
import { draftOf } from "./draft.js";
import { Message } from "./messages.js";

const NEAR_THE_END = 60; // pixels

function Thread({ conversation }) {
  const { messages, queue, preview, interrupted, row } = conversation;
  const ordered = useMemo(() => inReadingOrder(conversation), [messages, queue]);
  if (row && !messages.length && !queue.length) {
    return html`<div class="welcome"><h2>${words.welcome}</h2><p>${words.welcomeHelp}</p></div>`;
  }
  const isWaiting = ({ role, runId }) => role === "user" && queue.indexOf(runId) > 0;
  const shown = (message) => [
    html`<${Message} key=${message.id} message=${message} conversation=${conversation} />`,
    ...(message.role === "user" && interrupted.has(message.runId)
      ? [html`<p key="${message.id} interrupted" class="interrupted">${words.interrupted}</p>`]
      : []),
  ];
  const live = preview
    ? html`<${Message} key="preview" message=${preview} conversation=${conversation} isLive />`
    : queue.length > 0 && html`<p key="working" class="working">${words.working}</p>`;
  return [...ordered.filter((one) => !isWaiting(one)).flatMap(shown), live, ...ordered.filter(isWaiting).flatMap(shown)];
}

/** Keeps the newest message in view, unless the reader has scrolled up. */
function useFollowing() {
  const scroller = useRef();
  const state = useRef({ isFollowing: true, top: 0 }).current;
  const [isAway, setAway] = useState(false);
  const toEnd = () => {
    state.isFollowing = true;
    scroller.current.scrollTop = scroller.current.scrollHeight;
  };
  const onScroll = () => {
    const { scrollTop, scrollHeight, clientHeight } = scroller.current;
    const isNear = scrollHeight - scrollTop - clientHeight < NEAR_THE_END;
    state.isFollowing = isNear || (state.isFollowing && scrollTop >= state.top);
    state.top = scrollTop;
    setAway(!state.isFollowing);
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => state.isFollowing && toEnd());
    for (const box of [scroller.current, scroller.current.firstElementChild]) observer.observe(box);
    return () => observer.disconnect();
  }, []);
  return { scroller, onScroll, isAway, toEnd };
}

export function ChatPage({ session, menu, onUsed }) {
  const draft = useMemo(() => draftOf(session), []);
  const { conversation } = draft;
  useObserved(conversation);
  useEffect(() => conversation.open(), []);
  const { scroller, onScroll, isAway, toEnd } = useFollowing();
  const { row, error, notice } = conversation;
  const name = chatName(row ?? { key: session });
  useEffect(() => void (row?.updatedAt && onUsed()), [name, row?.updatedAt]);
  useEffect(() => void (document.title = `${name} · ${words.product}`), [name]);

  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const onDrop = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    draft.attach(event.dataTransfer.files);
  };
  return html`
    <div class="page chat" onDragOver=${(event) => hasFiles(event) && event.preventDefault()} onDrop=${onDrop}>
      <header class="bar">
        ${menu}
        <h1 title=${session}>${name}</h1>
        ${row?.contextTokens > 0 && html`<small>${words.context(row.contextTokens)}</small>`}
      </header>
      <div class="scroller" ref=${scroller} onScroll=${onScroll} tabindex="0" role="log" aria-label=${words.conversation}>
        <div class="thread"><${Thread} conversation=${conversation} /></div>
      </div>
      <div class="dock">
        ${isAway && html`<${IconButton} icon="down" kind="to-end" label=${words.toNewest} onClick=${toEnd} />`}
        <${Banner} text=${row?.isSomeoneElses && words.someoneElses} />
        <${Banner} text=${notice} onDismiss=${() => conversation.update({ notice: "" })} />
        <${Banner} isError text=${error} onDismiss=${() => conversation.update({ error: "" })} />
        ${gateway.may("write")
          ? row && html`<${Composer} conversation=${conversation} draft=${draft} onSend=${toEnd} />`
          : html`<${Banner} text=${words.readOnly} />`}
      </div>
    </div>
  `;
}
