// Which moment, and which stretch of time, the page is about.
import { batch, computed, signal } from "@preact/signals";
import { clamp, type Pair, roundTo } from "./basics";
import { isLive, nowS, steady } from "./session";

export const cursorS = signal(0);
/** What a result's map covers: all of it, the seconds round the cursor, or a span that the user chose. */
export const scope = signal<"whole" | "cursor" | Pair>("whole");
/** The length of the span round the cursor or, live, up to now. */
export const windowS = signal(3);

export const chosenSpan = computed(() => (typeof scope.value === "string" ? null : scope.value));

export const mapSpan = steady((): Pair | null => {
  if (isLive.value || scope.value !== "cursor") return isLive.value ? null : chosenSpan.value;
  const start = clamp(cursorS.value - windowS.value / 2, 0, Math.max(nowS.value - windowS.value, 0));
  return [roundTo(start, 1), roundTo(start + windowS.value, 1)];
});

const SHORTEST_SPAN_S = 0.1;

export function chooseSpan([start, stop]: Pair) {
  const from = clamp(roundTo(start, 2), 0, Math.max(nowS.value - SHORTEST_SPAN_S, 0));
  scope.value = [from, clamp(roundTo(stop, 2), from + SHORTEST_SPAN_S, nowS.value)];
}

export function resetTime() {
  batch(() => {
    cursorS.value = 0;
    scope.value = "whole";
  });
}
