// The keys that work anywhere on the page. The help lists them from here.
import { range } from "d3-array";
import { tinykeys } from "tinykeys";
import { soloIds, wantsRaw } from "../audio/mix";
import { hear, seek, togglePlaying } from "../audio/player";
import { RULES, rule } from "../model/fusion";
import { isLive, nowS, state } from "../model/session";
import { roster } from "../model/talkers";
import { chooseSpan, chosenSpan, cursorS, scope } from "../model/time";
import { chooseView, offeredViews, showsHelp, showsSpectrogram, type Tab, tab, view } from "../model/view";
import { undo } from "../panels/TalkersPanel";
import { zoomAtCursor } from "../timeline/Transport";
import { panTime } from "../timeline/window";

type Bindings = Record<string, () => unknown>;

const after = <T>(all: T[], now: T) => all[(all.indexOf(now) + 1) % all.length] ?? now;
const step = (seconds: number) => () => seek(cursorS.value + seconds);
const open = (name: Tab) => () => (tab.value = name);
const help = () => (showsHelp.value = true);
const hearById = (id: number) => () => roster.value.some((talker) => talker.id === id) && hear(id);

function markSpan(end: 0 | 1) {
  const [start, stop] = chosenSpan.value ?? [0, nowS.value];
  if (!isLive.value) chooseSpan(end ? [start < cursorS.value ? start : 0, cursorS.value] : [cursorS.value, stop]);
}

export const SHORTCUTS: { keys: string[]; meaning: string; bindings?: Bindings }[] = [
  { keys: ["Space"], meaning: "Play or pause", bindings: { Space: togglePlaying } },
  {
    keys: ["1–9", "0"],
    meaning: "Hear that talker, or everyone",
    bindings: {
      ...Object.fromEntries(range(1, 10).map((id) => [id, hearById(id)])),
      0: () => (soloIds.value = new Set()),
    },
  },
  { keys: ["R"], meaning: "Raw microphone or separated", bindings: { r: () => (wantsRaw.value = !wantsRaw.value) } },
  { keys: ["G"], meaning: "Spectrogram", bindings: { g: () => (showsSpectrogram.value = !showsSpectrogram.value) } },
  {
    keys: ["←", "→"],
    meaning: "Back or on 1 s; with Shift, 10 s",
    bindings: { ArrowLeft: step(-1), ArrowRight: step(1), "Shift+ArrowLeft": step(-10), "Shift+ArrowRight": step(10) },
  },
  {
    keys: ["I", "O", "A"],
    meaning: "Span from here, to here, or all",
    bindings: { i: () => markSpan(0), o: () => markSpan(1), a: () => (scope.value = "whole") },
  },
  {
    keys: ["Z", "X"],
    meaning: "Zoom the timeline in or out",
    bindings: { z: () => zoomAtCursor(2), x: () => zoomAtCursor(0.5) },
  },
  {
    keys: ["B", "N"],
    meaning: "Show earlier or later turns",
    bindings: { b: () => panTime(-0.5), n: () => panTime(0.5) },
  },
  {
    keys: ["V"],
    meaning: "Next view",
    bindings: { v: () => chooseView(after(offeredViews.value, view.value)) },
  },
  {
    keys: ["J"],
    meaning: "Joint, product or sum",
    bindings: {
      j: () =>
        (rule.value = after(
          RULES.map(({ value }) => value),
          rule.value,
        )),
    },
  },
  {
    keys: ["T", "W", "F", "H", "S"],
    meaning: "Talkers, Words, Fusion, Health, Set-up",
    bindings: { t: open("talkers"), w: open("words"), f: open("fusion"), h: open("health"), s: open("setup") },
  },
  { keys: ["Ctrl", "Z"], meaning: "Undo a name or a merge", bindings: { "$mod+z": undo } },
  { keys: ["+", "−", "Home"], meaning: "On the plan: zoom, or fit. Arrows pan" },
  { keys: [",", "."], meaning: "On a node in Set-up: turn. Arrows move; Shift is finer" },
  { keys: ["?"], meaning: "This help", bindings: { "?": help, "Shift+?": help } },
];

/** A control keeps the keys that it uses itself. */
function isTaken({ target, key }: KeyboardEvent) {
  const within = (selector: string) => target instanceof Element && target.closest(selector) !== null;
  if (within("dialog, select, input[type=text], input[type=number]")) return true;
  return key === " " ? within("button, input[type=checkbox]") : key.startsWith("Arrow") && within("input");
}

export function bindShortcuts() {
  const all = SHORTCUTS.flatMap(({ bindings }) => Object.entries(bindings ?? {}));
  const guarded = (action: () => unknown) => (event: KeyboardEvent) => {
    if (!state.value || isTaken(event)) return;
    event.preventDefault();
    action();
  };
  tinykeys(window, Object.fromEntries(all.map(([keys, action]) => [keys, guarded(action)])));
}
