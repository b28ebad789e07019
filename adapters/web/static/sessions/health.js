// Whether Redis and the channels answer, and when each heartbeat is due.

import { relative, whole } from "../format.js";
import { html } from "../ui.js";
import { words } from "../words.js";
import { useReading } from "./reading.js";

const Fact = ({ name, value, state = "", detail }) => html`
  <div>
    <dt>${name}</dt>
    <dd class=${state}>${value}</dd>
    ${detail && html`<dd class="detail">${detail}</dd>`}
  </div>
`;

function Heartbeat({ beat }) {
  const name = words.heartbeat(beat.agent);
  if (beat.paused) return html`<${Fact} name=${name} value=${words.heartbeatPaused} state="down" detail=${beat.paused} />`;
  if (!beat.nextAt) return html`<${Fact} name=${name} value=${words.heartbeatOff} />`;
  return html`<${Fact} name=${name} value=${words.nextBeat(relative(beat.nextAt))} detail=${beat.idle || beat.lastResult} />`;
}

export function Health() {
  const health = useReading("health");
  return html`
    <section class="card health">
      <h2>${words.health}</h2>
      ${health &&
      html`<dl>
        ${Object.entries({ redis: health.redis, ...health.channels }).map(([part, isUp]) => {
          const state = isUp ? "up" : "down";
          return html`<${Fact} name=${words.parts[part]} value=${words[state]} state=${state} />`;
        })}
        <${Fact} name=${words.runsGoing} value=${whole(health.runs)} />
        ${health.heartbeats.map((beat) => html`<${Heartbeat} beat=${beat} />`)}
      </dl>`}
    </section>
  `;
}
