// The maps that the page needs just now, and no more.
import { computed } from "@preact/signals";
import type { Wish } from "../generated/contract";
import { fusion } from "./fusion";
import { draft } from "./layout";
import { mapSpan, windowS } from "./time";
import { chosenView, hiddenLayers, isTabHidden, tab } from "./view";

/** What an export needs, to be the map on the screen. */
export const mapWish = computed(
  (): Wish => ({ fusion: fusion.value, span_s: mapSpan.value, last_s: windowS.value, draft: draft.value }),
);

export const wish = computed(
  (): Wish => ({
    ...mapWish.value,
    node_maps: tab.value === "fusion",
    bearing_maps: chosenView.value === "directions",
    compare: chosenView.value === "compare",
    trails: !hiddenLayers.value.has("trails"),
    paused: isTabHidden.value,
  }),
);
