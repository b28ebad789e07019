// Tokens and cost by day, stacked by thinking level.

import { useState } from "../vendor/preact-hooks.js";
import { compact, day, dollars, whole } from "../format.js";
import { html } from "../ui.js";
import { words } from "../words.js";
import { useReading } from "./reading.js";

const DAYS = 30;
const FORMATS = { tokens: compact, dollars };

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function Chart({ days, measure }) {
  const format = FORMATS[measure];
  const totals = days.map(({ levels }) => sum(Object.values(levels).map((tally) => tally[measure])));
  const highest = Math.max(...totals);
  if (!highest) return html`<p class="empty">${measure === "tokens" ? words.noUsage : words.noCost}</p>`;
  const part = (date, [level, tally]) => html`
    <i
      data-level=${level}
      title=${words.bar(day(date), level, format(tally[measure]))}
      style=${{ height: `${(100 * tally[measure]) / highest}%` }}
    />
  `;
  return html`
    <figure class="chart" role="img" aria-label=${words.measures[measure]}>
      <small>${format(highest)}</small>
      <div class="bars">
        ${days.map((one) => html`<div>${Object.entries(one.levels).map((entry) => part(one.day, entry))}</div>`)}
      </div>
      <figcaption>${[0, DAYS / 2, DAYS - 1].map((at) => html`<small>${day(days[at].day)}</small>`)}</figcaption>
    </figure>
  `;
}

function Totals({ days, levels }) {
  const total = (level, measure) => sum(days.map((one) => one.levels[level]?.[measure] ?? 0));
  return html`
    <table class="totals">
      <thead>
        <tr>
          ${[words.level, words.answers, ...Object.values(words.measures)].map((name) => html`<th scope="col">${name}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${levels.map(
          (level) => html`
            <tr>
              <th scope="row"><i data-level=${level} />${level}</th>
              <td>${whole(total(level, "runs"))}</td>
              <td>${compact(total(level, "tokens"))}</td>
              <td>${total(level, "dollars") ? dollars(total(level, "dollars")) : "–"}</td>
            </tr>
          `,
        )}
      </tbody>
    </table>
  `;
}

export function Usage() {
  const usage = useReading("usage.days", { days: DAYS });
  const [measure, setMeasure] = useState("tokens");
  return html`
    <section class="card usage">
      <header>
        <h2>${words.usage(DAYS)}</h2>
        ${Object.entries(words.measures).map(
          ([name, label]) => html`<button aria-pressed=${name === measure} onClick=${() => setMeasure(name)}>${label}</button>`,
        )}
      </header>
      ${usage &&
      html`<div class="figures">
        <${Chart} days=${usage.days} measure=${measure} />
        ${usage.levels.length > 0 && html`<${Totals} ...${usage} />`}
      </div>`}
    </section>
  `;
}
