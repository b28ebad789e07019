import { useEffect, useState } from "../vendor/preact-hooks.js";
import { follow, gateway } from "../gateway.js";
import { coalesced } from "../ui.js";

const PAUSE = 2000;
const EVERY = 10_000;

/** The latest result of a method. It is asked again when a session changes, and now and then while the page is in view. */
export function useReading(method, params) {
  const [result, setResult] = useState(null);
  useEffect(() => {
    const read = coalesced(() => gateway.call(method, params).then(setResult, () => {}), PAUSE);
    const timer = setInterval(() => document.hidden || read(), EVERY);
    const stop = follow(read, { "sessions.changed": read });
    return () => {
      clearInterval(timer);
      stop();
    };
  }, []);
  return result;
}
