// Numbers and times, in the page's language.

import { locale } from "./language.js";

const formatter = (options) => new Intl.NumberFormat(locale, options).format;

export const whole = formatter({});
export const compact = formatter({ notation: "compact", maximumFractionDigits: 1 });
export const dollars = formatter({ style: "currency", currency: "USD" });
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const day = (date) => new Date(date).toLocaleDateString(locale, { month: "short", day: "numeric", timeZone: "UTC" });

export function bytes(count) {
  const [unit, size] = count < 1e6 ? ["kilobyte", 1e3] : ["megabyte", 1e6];
  return formatter({ style: "unit", unit, maximumFractionDigits: 1 })(Math.max(count / size, 0.1));
}

const UNITS = [["day", 86_400_000], ["hour", 3_600_000], ["minute", 60_000], ["second", 1000]];
const RELATIVE = new Intl.RelativeTimeFormat(locale, { numeric: "auto" });

export function relative(moment) {
  const gap = moment - Date.now();
  const [unit, size] = UNITS.find(([, size]) => Math.abs(gap) >= size) ?? UNITS.at(-1);
  return RELATIVE.format(Math.round(gap / size), unit);
}
