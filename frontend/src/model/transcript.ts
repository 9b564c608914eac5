// Who said what, in the order of the utterances' starts.
import { computed, signal } from "@preact/signals";
import { group } from "d3-array";
import { MOST_UTTERANCES } from "../generated/constants";
import type { Utterance, Words } from "../generated/contract";
import type { Pair } from "./basics";
import { steady, talkers } from "./session";

const received = signal<readonly Utterance[]>([]);
export const missing = signal<readonly Pair[]>([]);

export function takeWords(words: Words) {
  const all = [...(words.is_all ? [] : received.value), ...words.utterances];
  received.value = all.sort((one, other) => one.start_s - other.start_s).slice(-MOST_UTTERANCES);
  missing.value = words.missing;
}

const ownerPairs = steady(() =>
  talkers.value.flatMap(({ id, merged }) => [id, ...merged].map((member): Pair => [member, id])),
);

/** Each as that of a talker who is on the page. */
export const utterances = computed(() => {
  const owners = new Map(ownerPairs.value);
  return received.value.flatMap((said) => {
    const talker = owners.get(said.talker);
    return talker === undefined ? [] : [{ ...said, talker }];
  });
});

export const utterancesByTalker = computed(() => group(utterances.value, (said) => said.talker));
