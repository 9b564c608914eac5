// How the user wants the nodes' evidence put together.
import { batch, computed, signal } from "@preact/signals";
import { BAND_HZ } from "../generated/constants";
import type { Fusion } from "../generated/contract";
import { entry, type Pair } from "./basics";

export type Rule = NonNullable<Fusion["rule"]>;

export const RULES: { value: Rule; label: string; meaning: string }[] = [
  { value: "joint", label: "Joint", meaning: "Lights a spot only if the nodes hear the same voice there." },
  { value: "product", label: "Product", meaning: "Lights a spot if every node hears some voice that way." },
  { value: "sum", label: "Sum", meaning: "Lights a spot if any node hears some voice that way." },
];

export const rule = signal<Rule>("joint");
export const bandHz = signal<Pair>([...BAND_HZ]);
export const heightM = signal<number | null>(null);
export const weights = signal<Record<string, number>>({});
/** Apart from the weights, so that a node comes back with the weight that it had. */
export const leftOut = signal<ReadonlySet<string>>(new Set());

export const weightOf = (name: string) => entry(weights.value, name) ?? 1;

export const fusion = computed(
  (): Fusion => ({
    rule: rule.value,
    band_hz: bandHz.value,
    height_m: heightM.value,
    weights: { ...weights.value, ...Object.fromEntries([...leftOut.value].map((name) => [name, 0])) },
  }),
);

export function resetFusion() {
  batch(() => {
    rule.value = "joint";
    bandHz.value = [...BAND_HZ];
    heightM.value = null;
    weights.value = {};
    leftOut.value = new Set();
  });
}
