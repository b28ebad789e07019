// Suggestions for the directive or command that is being typed.

import { gateway } from "../gateway.js";
import { choices } from "../settings.js";

const NAME = /(?:^|\s)\/(\w*)$/;
const VALUE = /(?:^|\s)\/(\w+)(?: +| *: *)(\S*)$/;
const LOOKBACK = 200;
const CLEAR = "default";

/** Each has the `word` that replaces the last `typed` characters of `before`. */
export function suggestions(before, row, models) {
  const { commands, settings } = gateway.hello;
  const fields = new Map(Object.entries(settings).flatMap(([field, { names }]) => names.map((name) => [name, field])));
  const tail = before.slice(-LOOKBACK);

  const named = NAME.exec(tail);
  if (named) {
    const isFirst = before.trimStart().length === named[1].length + 1; // only directives count among other text
    return commands
      .filter(({ name }) => name.startsWith(named[1].toLowerCase()) && (isFirst || fields.has(name)))
      .map(({ name, description }) => ({ word: `/${name}`, hint: description, typed: named[1].length + 1 }));
  }

  const [, name, start] = VALUE.exec(tail) ?? [];
  const field = fields.get(name?.toLowerCase());
  const listed = commands.find((command) => command.name === name?.toLowerCase())?.choices ?? [];
  return (field ? [...choices(field, row, models), [CLEAR, CLEAR]] : listed.map((word) => [word, word]))
    .filter((choice) => choice.some((text) => text.toLowerCase().startsWith(start.toLowerCase())))
    .map(([word, label]) => ({ word, hint: label === word ? "" : label, typed: start.length }));
}
