// The Sessions page: every session that the token may see, with its overrides.

import { useEffect, useMemo, useState } from "../vendor/preact-hooks.js";
import { relative, whole } from "../format.js";
import { faultOf, follow, gateway } from "../gateway.js";
import { patchValue, SettingMenu } from "../settings.js";
import { chatLink, chatName } from "../sidebar.js";
import { Banner, coalesced, html, Observable, useObserved } from "../ui.js";
import { words } from "../words.js";
import { Health } from "./health.js";
import { Usage } from "./usage.js";

const PAGE_SIZE = 20;
const LIVE_PAUSE = 1000;

// Rows keep their places while someone is working on them, so that a pick cannot land in another session.
const isInUse = () => document.querySelector(".rows:hover, .rows :focus-visible") !== null;

class Listing extends Observable {
  search = "";
  offset = 0;
  page = null;
  models = {};
  notice = "";
  error = "";

  reload = coalesced(() => this.#attempt(() => this.#read()), 100);
  refresh = coalesced(() => this.#attempt(() => (isInUse() ? this.#reread() : this.#read())), LIVE_PAUSE);

  open() {
    const load = () => this.#attempt(() => gateway.call("sessions.watch").then(this.reload));
    return follow(load, { "sessions.changed": this.refresh });
  }

  show(fields) {
    this.update(fields);
    this.reload();
  }

  async change(key, method, fields) {
    try {
      const { entry, notice = "" } = await gateway.call(method, { key, ...fields });
      this.#replace(entry ? [entry] : []);
      this.update({ notice, error: "" });
    } catch (error) {
      this.update({ notice: "", error: error.message });
    }
  }

  async #read() {
    const page = await gateway.call("sessions.list", { search: this.search, offset: this.offset, limit: PAGE_SIZE });
    for (const agent of new Set(page.sessions.map((row) => row.agent))) this.models[agent] = await gateway.models(agent);
    this.update({ page });
  }

  async #reread() {
    const read = async ({ key }) => (await gateway.call("sessions.get", { key })).entry;
    this.#replace(await Promise.all(this.page.sessions.map(read)));
  }

  #replace(rows) {
    const sessions = this.page.sessions.map((old) => rows.find(({ key }) => key === old.key) ?? old);
    this.update({ page: { ...this.page, sessions } });
  }

  async #attempt(work) {
    await work().catch((error) => this.update({ error: faultOf(error) }));
  }
}

function Row({ row, fields, listing }) {
  const reset = () => confirm(words.confirmReset(row.key)) && listing.change(row.key, "sessions.reset");
  return html`
    <tr>
      <th scope="row">
        <a href=${chatLink(row.key)}>${chatName(row)}</a>
        ${row.waiting > 0 && html`<span class="badge">${words.running}</span>`}
        <code>${row.key}</code>
        <small>
          ${row.updatedAt && html`<span>${relative(Math.min(row.updatedAt, Date.now()))}</span>`}
          <span>${words.tokenCount(row.totalTokens)}</span>
          ${gateway.may("write") && html`<button class="quiet" onClick=${reset}>${words.reset}</button>`}
        </small>
      </th>
      ${fields.map(
        (field) => html`
          <td class=${field} data-setting=${words.settings[field]}>
            <${SettingMenu}
              isPlain
              field=${field}
              row=${row}
              models=${listing.models[row.agent]}
              aria-label=${words.settingOf(words.settings[field], row.key)}
              onPick=${(word) => listing.change(row.key, "sessions.patch", { [field]: patchValue(field, word) })}
            />
            <small>${row.effective[field].source}</small>
          </td>
        `,
      )}
    </tr>
  `;
}

function Table({ listing }) {
  const { page, offset, search } = listing;
  const fields = Object.keys(gateway.hello.settings);
  if (!page.sessions.length && !offset) return html`<p class="empty">${search ? words.noMatch : words.noSessions}</p>`;
  const range = [whole(offset + 1), whole(offset + page.sessions.length)];
  return html`
    <div class="rows" onPointerLeave=${listing.refresh}>
      <table>
        <thead>
          <tr>
            <th scope="col">${words.session}</th>
            ${fields.map((field) => html`<th scope="col" class=${field}>${words.settings[field]}</th>`)}
          </tr>
        </thead>
        <tbody>
          ${page.sessions.map((row) => html`<${Row} key=${row.key} row=${row} fields=${fields} listing=${listing} />`)}
        </tbody>
      </table>
    </div>
    <footer>
      <span>${page.total === null ? words.openRange(...range) : words.range(...range, whole(page.total))}</span>
      <button disabled=${!offset} onClick=${() => listing.show({ offset: offset - PAGE_SIZE })}>${words.previous}</button>
      <button disabled=${!page.hasMore} onClick=${() => listing.show({ offset: offset + PAGE_SIZE })}>${words.next}</button>
    </footer>
  `;
}

export function SessionsPage({ menu }) {
  const listing = useMemo(() => new Listing(), []);
  useObserved(listing);
  useEffect(() => {
    document.title = `${words.sessions} · ${words.product}`;
    return listing.open();
  }, []);
  return html`
    <div class="page sessions">
      <header class="bar">${menu}<h1>${words.sessions}</h1></header>
      <div class="scroller">
        <div class="overview"><${Usage} /><${Health} /></div>
        <section class="card listing">
          <input
            type="search"
            maxlength="200"
            aria-label=${words.search}
            placeholder=${words.search}
            onInput=${(event) => listing.show({ search: event.target.value, offset: 0 })}
          />
          ${listing.page && html`<${Table} listing=${listing} />`}
        </section>
      </div>
      <div class="toasts">
        <${Banner} text=${listing.notice} onDismiss=${() => listing.update({ notice: "" })} />
        <${Banner} isError text=${listing.error} onDismiss=${() => listing.update({ error: "" })} />
      </div>
    </div>
  `;
}
