import { computed } from "@preact/signals";
import { Keyboard, Moon, Sun } from "lucide-preact";
import { connection, hasEnded, isLive, part, phase, state, steady } from "../model/session";
import { isDark, toggleTheme } from "../model/theme";
import { showsHelp, tab } from "../model/view";
import { clock } from "../model/words";
import { recording } from "../panels/RecordingSection";
import { Button } from "../widgets/buttons";

const PHASES = {
  starting: "Starting",
  waiting: "Waiting for nodes",
  running: "Live",
  ended: "Ended",
  finished: "Saved result",
  unfinished: "Unfinished result",
};

/** On a phone, a longer status takes the place of the name. */
const SHORT_TEXT = 15;

export const title = computed(() => state.value?.title ?? "");
const parts = steady(() => state.value?.parts ?? []);
const shownPart = computed(() => state.value?.part ?? null);

/** It never claims that nothing is recorded unless the server has just said so. */
export const recordingStatus = steady(() => {
  if (connection.value !== "open" && !(hasEnded.value && connection.value === "lost")) {
    const wasSaved = state.value !== null && !recording.value && !isLive.value;
    return wasSaved ? { tone: "idle", text: "Not connected" } : { tone: "warn", text: "Recording state unknown" };
  }
  if (!recording.value && phase.value === "unfinished") return { tone: "warn", text: "May still be recording" };
  if (!recording.value?.on) return { tone: "idle", text: "Not recording" };
  return { tone: "on", text: recording.value.raw ? "Recording, with raw microphones" : "Recording" };
});

export function Header() {
  const { tone, text } = recordingStatus.value;
  const isOn = phase.value === "running" && connection.value === "open";
  return (
    <header class="header">
      <h1>
        <svg viewBox="-12 -12 24 24" width={24} height={24} aria-hidden="true">
          <circle r={3} />
          <path d="M-4.6-4.6a6.5 6.5 0 0 0 0 9.2M4.6-4.6a6.5 6.5 0 0 1 0 9.2" />
          <path d="M-7.4-7.4a10.5 10.5 0 0 0 0 14.8M7.4-7.4a10.5 10.5 0 0 1 0 14.8" opacity={0.5} />
        </svg>
        roomears
      </h1>
      <span class="title clipped">{title}</span>
      {phase.value && (connection.value === "open" || hasEnded.value) && (
        <span class={`tag ${isOn ? "good" : "idle"}`}>{PHASES[phase.value]}</span>
      )}
      <PartPicker />
      <span class="grow" />
      <span role="status">
        <button
          type="button"
          class={`recording ${tone} ${text.length > SHORT_TEXT ? "long" : ""}`}
          disabled={!recording.value}
          onClick={() => (tab.value = "health")}
        >
          {text}
        </button>
      </span>
      <Button
        label={isDark.value ? "Light theme" : "Dark theme"}
        icon={isDark.value ? Sun : Moon}
        kind="quiet"
        onClick={toggleTheme}
      />
      <span class="wide-only">
        <Button label="Keyboard help" icon={Keyboard} kind="quiet" onClick={() => (showsHelp.value = true)} />
      </span>
    </header>
  );
}

function PartPicker() {
  const hasLive = isLive.value || recording.value !== null;
  if (parts.value.length + Number(hasLive) < 2) return null;
  return (
    <select
      aria-label="Recording to show"
      value={shownPart.value ?? ""}
      onChange={({ currentTarget: { value } }) => (part.value = value === "" ? null : Number(value))}
    >
      {hasLive && <option value="">The room now</option>}
      {parts.value.map(({ id, title, duration_s }) => (
        <option key={id} value={id}>
          {title}
          {duration_s !== null && ` (${clock(duration_s)})`}
        </option>
      ))}
    </select>
  );
}
