// What the user has chosen to look at.
import { computed, signal } from "@preact/signals";
import { drawnNodes, isPlaced } from "./layout";
import { can, maps, steady } from "./session";

export type Tab = "talkers" | "words" | "fusion" | "health" | "setup";
export type View = "floor" | "directions" | "compare";
export type Layer = "rays" | "uncertain" | "trails";

export const tab = signal<Tab>("talkers");
export const chosenView = signal<View>("floor");
export const hiddenLayers = signal<ReadonlySet<Layer>>(new Set());
export const showsSpectrogram = signal(false);
export const showsHelp = signal(false);
export const isTabHidden = signal(document.hidden);

export const hasFloor = computed(() =>
  maps.value ? maps.value.floor !== null : drawnNodes.value.filter(isPlaced).length > 1,
);
export const hasBearings = computed(() => drawnNodes.value.some((node) => (node.mics?.length ?? 0) > 1));
export const isArranging = computed(() => tab.value === "setup");

export const offeredViews = steady((): View[] => {
  if (!hasFloor.value) return ["directions"];
  return can.value?.fuse ? ["floor", "directions", "compare"] : ["floor"];
});

export const view = computed((): View => {
  if (isArranging.value) return "floor";
  return offeredViews.value.includes(chosenView.value) ? chosenView.value : (offeredViews.value[0] ?? "floor");
});

export function chooseView(next: View) {
  chosenView.value = next;
  if (isArranging.value && next !== "floor") tab.value = "fusion";
}
