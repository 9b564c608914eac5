// Who spoke when. Each talker's turns are in order and do not overlap.
import { computed, signal } from "@preact/signals";
import { bisector, sum } from "d3-array";
import type { Turns } from "../generated/contract";
import type { Pair } from "./basics";

export const turns = signal<ReadonlyMap<number, readonly Pair[]>>(new Map());

export const byStop = bisector((turn: Pair) => turn[1]);

export function takeTurns({ from_s, talkers }: Turns) {
  const kept = new Map<number, readonly Pair[]>();
  if (from_s !== null) for (const [id, own] of turns.value) kept.set(id, own.slice(0, byStop.left(own, from_s)));
  for (const talker of talkers) kept.set(talker.id, (kept.get(talker.id) ?? []).concat(talker.turns));
  turns.value = kept;
}

/** The turn that is under way at this time, or else the next. */
export function turnFrom(id: number, timeS: number): Pair | undefined {
  const own = turns.value.get(id) ?? [];
  return own[byStop.right(own, timeS)];
}

export const spokenS = computed(
  () => new Map([...turns.value].map(([id, own]) => [id, sum(own, ([start, stop]) => stop - start)])),
);
