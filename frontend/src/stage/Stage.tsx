// The main picture, with a line on what it shows and, if it is empty, why.
import { computed } from "@preact/signals";
import { leftOut, rule } from "../model/fusion";
import { draft, drawnNodes, isPlaced } from "../model/layout";
import { STATES } from "../model/nodes";
import { hasEnded, isLive, maps, mapsFailure, nodes, phase, state } from "../model/session";
import { roster } from "../model/talkers";
import { mapSpan, scope, windowS } from "../model/time";
import { chooseView, hasBearings, hasFloor, isArranging, offeredViews, view } from "../model/view";
import { clock, counted } from "../model/words";
import { Choice, TextButton } from "../widgets/buttons";
import { Blank } from "../widgets/pieces";
import { Compare } from "./Compare";
import { Directions, NoGeometry } from "./Directions";
import { FloorPlan } from "./FloorPlan";
import { Legend } from "./Legend";

const TITLES = { floor: "Who speaks where", directions: "Directions from each node", compare: "Three ways to fuse" };

const caption = computed(() => {
  const span = mapSpan.value;
  const when = span ? `${clock(span[0], 1)} to ${clock(span[1], 1)}` : "Whole recording";
  const counting = nodes.value.filter((node) => STATES[node.state].tone === "good" && !leftOut.value.has(node.name));
  const all = counted(nodes.value.length, "node");
  return [
    isLive.value ? `Last ${windowS.value} s` : when,
    counting.length < nodes.value.length ? `${counting.length} of ${all}` : all,
    view.value === "floor" && hasFloor.value && `${rule.value} map`,
    draft.value && "layout not saved",
  ]
    .filter(Boolean)
    .join(" · ");
});

const remark = computed(() => {
  const placed = drawnNodes.value.filter(isPlaced);
  if (mapsFailure.value) return mapsFailure.value;
  if (phase.value === "starting" || phase.value === "waiting") return state.value?.message || "Waiting for the nodes…";
  if (!hasBearings.value && !hasFloor.value) return "There is no map until the rig file lists the nodes' mics.";
  if (isArranging.value && placed.length < 2) return "Place two or more nodes to get a map.";
  if (hasEnded.value) return "";
  if (!maps.value) return "Drawing the map…";
  if (hasFloor.value && placed.every(({ name }) => leftOut.value.has(name)))
    return "Every node is left out. Include some under Fusion.";
  if (maps.value.is_fixed) return state.value?.can.why_no_fusion ?? "";
  if (!maps.value.is_silent) return "";
  if (!isLive.value) return "Nobody speaks in this span.";
  return roster.value.length ? "The room is quiet." : "Listening. Nobody has spoken yet.";
});

const VIEW_NAMES = [
  { value: "floor", label: "Floor plan" },
  { value: "directions", label: "Directions" },
  { value: "compare", label: "Compare" },
] as const;
const VIEWS = { floor: FloorPlan, directions: Directions, compare: Compare };
const hasNodes = computed(() => nodes.value.length > 0);

export function Stage() {
  const isBare = !hasBearings.value && !hasFloor.value && !isArranging.value;
  if (!hasNodes.value && isLive.value) {
    return (
      <main class="stage">
        <Blank title={phase.value === "starting" ? "Starting…" : "No node has joined"}>
          <p>{remark}</p>
        </Blank>
      </main>
    );
  }
  const Picture = isBare ? NoGeometry : VIEWS[view.value];
  return (
    <main class="stage">
      <div class="stage-head">
        <div class="titles">
          <h2>{isBare ? TITLES.floor : TITLES[view.value]}</h2>
          <span class="hint caption clipped">{caption}</span>
        </div>
        {!isLive.value && scope.value !== "whole" && (
          <TextButton label="Show all" kind="quiet" onClick={() => (scope.value = "whole")} />
        )}
        {hasFloor.value && (
          <Choice
            label="View"
            value={view.value}
            onChange={chooseView}
            options={VIEW_NAMES.map((own) => ({ ...own, disabled: !offeredViews.value.includes(own.value) }))}
          />
        )}
      </div>
      <div class={`picture ${isBare ? "bare" : view.value}-view`}>
        <Picture />
        <p class="remark-line" role="status">
          {isBare && phase.value !== "waiting" ? "" : remark}
        </p>
      </div>
      {hasFloor.value && view.value !== "directions" && <Legend />}
    </main>
  );
}
