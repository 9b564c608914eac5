// What the server has told this tab.
import { computed, signal } from "@preact/signals";
import type { MapsReply, State } from "../generated/contract";

export const connection = signal<"connecting" | "open" | "lost" | "refused">("connecting");
/** The server answers requests, but has just turned the WebSocket away. */
export const isTurnedAway = signal(false);
export const state = signal<State | null>(null);
export const maps = signal<MapsReply | null>(null);
export const mapsFailure = signal("");
/** The earlier recording that this tab shows. With null, the server chooses. */
export const part = signal<number | null>(null);

/** Live, the state is replaced ten times a second. Those who read a slice of it hear only when that slice changes. */
export function steady<T>(read: () => T) {
  const text = computed(() => JSON.stringify(read()));
  return computed(() => JSON.parse(text.value) as T);
}

export const isLive = computed(() => state.value?.mode === "live");
export const phase = computed(() => state.value?.phase);
export const hasEnded = computed(() => phase.value === "ended");
export const nowS = computed(() => state.value?.time_s ?? 0);
export const nodes = computed(() => state.value?.nodes ?? []);
export const talkers = computed(() => state.value?.talkers ?? []);
export const can = steady(() => state.value?.can ?? null);
/** Changes when times and talkers' ids take on a new meaning. */
export const timelineKey = computed(() => state.value && `${state.value.run} ${state.value.mode} ${state.value.part}`);
