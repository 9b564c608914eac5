// What the user has chosen to hear.
import { computed, signal } from "@preact/signals";
import { least } from "d3-array";
import { nodes, steady, talkers } from "../model/session";
import { nameOf, roster } from "../model/talkers";

export const soloIds = signal<ReadonlySet<number>>(new Set());
export const mutedIds = signal<ReadonlySet<number>>(new Set());
export const wantsRaw = signal(false);
export const chosenMicrophone = signal<string | null>(null);
export const volumeDb = signal(0);

export const soloists = computed(() => roster.value.filter(({ id }) => soloIds.value.has(id)));

export const heardTalkers = computed(() =>
  (soloists.value.length ? soloists.value : roster.value).filter(({ id }) => !mutedIds.value.has(id)),
);

export const microphones = steady(() => nodes.value.filter((node) => node.audible).map(({ name }) => name));

/** Unless the user chose one, the nearest to the soloist: the best that there is without separation. */
export const microphone = computed(() => {
  const chosen = chosenMicrophone.value;
  if (chosen !== null && microphones.value.includes(chosen)) return chosen;
  const place = talkers.peek().find(({ id }) => id === soloists.value[0]?.id)?.position;
  const distance = (name: string) => {
    const at = nodes.peek().find((node) => node.name === name)?.position;
    return at && place ? Math.hypot(at[0] - place[0], at[1] - place[1]) : Infinity;
  };
  return least(microphones.value, distance) ?? null;
});

export const isRaw = computed(() => wantsRaw.value && microphone.value !== null);

export const sources = steady(() =>
  isRaw.value ? [`node:${microphone.value}`] : heardTalkers.value.map(({ id }) => `talker:${id}`),
);

export const mixText = computed(() => {
  const heard = heardTalkers.value;
  if (isRaw.value) return `Microphone at ${microphone.value}`;
  if (heard.length === roster.value.length) return "Everyone";
  return heard.map(nameOf).join(", ") || "Nobody: all are muted";
});
