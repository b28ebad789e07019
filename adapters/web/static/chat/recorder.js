// The button that records a voice message.

import { useEffect, useState } from "../vendor/preact-hooks.js";
import { html, IconButton } from "../ui.js";
import { words } from "../words.js";

const ENDINGS = { "audio/mp4": "m4a", "audio/ogg": "ogg" };

export function Recorder({ onRecorded, onError }) {
  const [recorder, setRecorder] = useState(null);
  useEffect(() => () => recorder?.stop(), [recorder]);
  if (!navigator.mediaDevices) return null; // browsers offer it only on HTTPS and localhost

  const start = async () => {
    try {
      const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
      const started = new MediaRecorder(stream);
      started.ondataavailable = ({ data }) => {
        for (const track of stream.getTracks()) track.stop();
        const [type] = data.type.split(";");
        if (data.size) onRecorded(new File([data], `${words.recordingName}.${ENDINGS[type] ?? "webm"}`, { type }));
        setRecorder(null);
      };
      started.start();
      setRecorder(started);
    } catch {
      onError(words.noMicrophone);
    }
  };

  return recorder
    ? html`<${IconButton} icon="stop" kind="recording" label=${words.stopRecording} onClick=${() => recorder.stop()} />`
    : html`<${IconButton} icon="microphone" label=${words.record} onClick=${start} />`;
}
