import { Mic } from "lucide-preact";
import { toggled } from "../model/basics";
import { heightM } from "../model/fusion";
import { roomSize } from "../model/layout";
import { can, maps, steady } from "../model/session";
import { isDark } from "../model/theme";
import { hiddenLayers, type Layer, view } from "../model/view";
import { measure } from "../model/words";
import { Slider } from "../widgets/fields";
import { heatGradient } from "../widgets/Heat";

const LAYERS: { layer: Layer; label: string; meaning: string; path: string }[] = [
  {
    layer: "rays",
    label: "Bearings",
    meaning: "The direction in which each node hears each talker",
    path: "M1 11 17 1",
  },
  {
    layer: "uncertain",
    label: "Uncertainty",
    meaning: "Dashed: how far the glow spreads. Filled: where the talker is, nine times in ten",
    path: "M1 6a8 5 0 1 0 16 0a8 5 0 1 0-16 0",
  },
  { layer: "trails", label: "Trails", meaning: "Where a talker has been", path: "M1 9Q5 0 9 6T17 3" },
];

const mapHeightM = steady(() => maps.value?.height_m ?? 0);

export function Legend() {
  const height = heightM.value ?? mapHeightM.value;
  return (
    <div class="legend">
      <span class="scale">
        Talker here: unlikely <span class="ramp" style={{ backgroundImage: heatGradient(isDark.value) }} /> likely
      </span>
      {view.value === "floor" && (
        <span class="row">
          <span class="key">
            <Mic class="node-key" size={16} strokeWidth={2.5} aria-hidden /> Node
          </span>
          {LAYERS.map(({ layer, label, meaning, path }) => (
            <button
              key={layer}
              type="button"
              class={`key ${layer}`}
              title={`${meaning}. Click to show or hide.`}
              aria-pressed={!hiddenLayers.value.has(layer)}
              onClick={() => (hiddenLayers.value = toggled(hiddenLayers.value, layer))}
            >
              <svg width={18} height={12} aria-hidden="true">
                <path d={path} />
              </svg>
              {label}
            </button>
          ))}
        </span>
      )}
      <Slider
        label="Height"
        value={height}
        text={measure(height, "m", 2)}
        min={0}
        max={roomSize.value?.[2] ?? 3}
        step={0.05}
        disabled={!can.value?.fuse}
        onChange={(metres) => (heightM.value = metres)}
      />
    </div>
  );
}
