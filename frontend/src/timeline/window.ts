// The stretch of time that the timeline shows.
import { computed, signal } from "@preact/signals";
import { isPlaying } from "../audio/player";
import { clamp, type Pair } from "../model/basics";
import { isLive, nowS } from "../model/session";
import { cursorS } from "../model/time";

const SHORTEST_S = 1;
const LIVE_S = 30;

/** Null is the default: all of a result, or the last half minute. */
const lengthS = signal<number | null>(null);
/** Null keeps to the end, as it moves on. */
const startS = signal<number | null>(null);

export const totalS = computed(() => Math.max(nowS.value, isLive.value ? LIVE_S : SHORTEST_S));

export const shown = computed((): Pair => {
  const length = Math.min(lengthS.value ?? (isLive.value ? LIVE_S : Infinity), totalS.value);
  const start = clamp(startS.value ?? Infinity, 0, totalS.value - length);
  return [start, start + length];
});

export const isDefault = computed(() => lengthS.value === null && startS.value === null);

export function show([start, stop]: Pair) {
  const length = clamp(stop - start, SHORTEST_S, totalS.value);
  lengthS.value = length;
  startS.value = start + length >= totalS.value ? null : start;
}

export function zoomTime(factor: number, aboutS: number) {
  const [start, stop] = shown.value;
  const pivot = clamp(aboutS, start, stop);
  const by = Math.min(factor, (stop - start) / SHORTEST_S);
  show([pivot - (pivot - start) / by, pivot + (stop - pivot) / by]);
}

export function panTime(share: number) {
  const [start, stop] = shown.value;
  show([start + share * (stop - start), stop + share * (stop - start)]);
}

/** Turns the page when the cursor leaves it. A user who has looked elsewhere during play is left there. */
export function followCursor() {
  let beforeS = 0;
  return cursorS.subscribe((timeS) => {
    const [start, stop] = shown.value;
    const isIn = (seconds: number) => start <= seconds && seconds <= stop;
    const follows = !isLive.value && (isIn(beforeS) || !isPlaying.value);
    if (follows && !isIn(timeS)) panTime((timeS - start) / (stop - start) - 0.1);
    beforeS = timeS;
  });
}

export function resetWindow() {
  lengthS.value = null;
  startS.value = null;
}
