// The rig as it is drawn: the server's, with the changes that the user has not saved yet.
import { computed, signal } from "@preact/signals";
import { extent } from "d3-array";
import type { Layout, NodeView, Placing } from "../generated/contract";
import { clamp, entry, type Pair, type Point, roundTo, towards } from "./basics";
import { maps, nodes, state, steady } from "./session";

const TABLE_HEIGHT_M = 1.1;
const MARGIN_M = 2.5;

export const draft = signal<Layout | null>(null);
export const calibrated = signal<Layout | null>(null);
export const roomSize = steady(
  () => draft.value?.room_size ?? (draft.value?.drops_room ? null : state.value?.room_size) ?? null,
);
export const drawnNodes = computed(() =>
  nodes.value.map((node): NodeView => ({ ...node, ...entry(draft.value?.poses, node.name) })),
);

export const isPlaced = (node: NodeView) => node.position !== null && node.yaw_deg !== null;

export interface Bounds {
  x: Pair;
  y: Pair;
}

/** A calibration may put the nodes anywhere, so the view goes with it. A drag moves only one, and the view stays. */
const anchors = computed(() =>
  nodes.value.map((node) =>
    draft.value && calibrated.value ? { ...node, ...entry(calibrated.value.poses, node.name) } : node,
  ),
);

/** With no walls, the map's own edges follow the nodes, so they are not used while nodes are being moved. */
export const bounds = steady((): Bounds => {
  if (roomSize.value) return { x: [0, roomSize.value[0]], y: [0, roomSize.value[1]] };
  if (maps.value?.floor && !draft.value) return { x: maps.value.x_m, y: maps.value.y_m };
  const round = (axis: 0 | 1): Pair => {
    const [low = MARGIN_M, high = 2 * MARGIN_M] = extent(anchors.value, (node) => node.position?.[axis]);
    return [low - MARGIN_M, high + MARGIN_M];
  };
  return { x: round(0), y: round(1) };
});

function pose({ name, position, yaw_deg }: NodeView, change: Placing) {
  draft.value = { ...draft.value, poses: { ...draft.value?.poses, [name]: { position, yaw_deg, ...change } } };
}

export function moveNode(node: NodeView, to: Point) {
  const room = roomSize.value;
  const position = to.map((metres, axis) => roundTo(room ? clamp(metres, 0, room[axis] ?? 0) : metres, 3));
  pose(node, { position: position as Point });
}

export function turnNode(node: NodeView, yawDeg: number) {
  pose(node, { yaw_deg: roundTo(yawDeg - 360 * Math.round(yawDeg / 360), 1) });
}

/** Each node has its own spot on a circle, since no two may share a place. */
export function placeNode(node: NodeView) {
  const { x, y } = bounds.value;
  const share = nodes.value.findIndex(({ name }) => name === node.name) / nodes.value.length;
  const [across, along] = towards(360 * share, 0.3);
  const within = ([low, high]: Pair, offset: number) => roundTo(low + (0.5 + offset) * (high - low), 2);
  const height = Math.min(TABLE_HEIGHT_M, roomSize.value?.[2] ?? Infinity);
  pose(node, { position: node.position ?? [within(x, across), within(y, along), height], yaw_deg: node.yaw_deg ?? 0 });
}

export function resizeRoom(size: Point) {
  draft.value = { ...draft.value, room_size: size };
}
