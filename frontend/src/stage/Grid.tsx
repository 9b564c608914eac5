import { ticks } from "d3-array";
import { clamp, type Pair } from "../model/basics";
import { bounds, roomSize } from "../model/layout";
import type { Projection } from "./projection";

const PIXELS_PER_LINE = 76;

/** The walls, and a grid in metres whose numbers stay in sight. */
export function Grid({ on: { x, y, pixelsPerM, width, height } }: { on: Projection }) {
  const { x: across, y: along } = bounds.value;
  const [left, right, bottom, top] = [x(across[0]), x(across[1]), y(along[0]), y(along[1])];
  const lines = ([low, high]: Pair, from: number, to: number) => {
    const [start, stop] = [Math.max(low, from), Math.min(high, to)];
    return start < stop ? ticks(start, stop, ((stop - start) * pixelsPerM) / PIXELS_PER_LINE) : [];
  };
  const xs = lines(across, x.invert(0), x.invert(width));
  const ys = lines(along, y.invert(height), y.invert(0));
  const label = (all: number[], metres: number) => (metres === all.at(-1) ? `${metres} m` : metres);
  return (
    <g class="grid">
      <path
        d={[...xs.map((at) => `M${x(at)} ${top}V${bottom}`), ...ys.map((at) => `M${left} ${y(at)}H${right}`)].join("")}
      />
      <rect
        class={roomSize.value ? "walls" : "no-walls"}
        x={left}
        y={top}
        width={right - left}
        height={bottom - top}
        rx={2}
      />
      {xs.map((at) => (
        <text key={at} class="x-tick" x={x(at)} y={clamp(bottom + 16, 10, height - 10)}>
          {label(xs, at)}
        </text>
      ))}
      {ys.map((at) => (
        <text key={at} class="y-tick" x={clamp(left - 9, 30, width)} y={y(at)}>
          {label(ys, at)}
        </text>
      ))}
    </g>
  );
}
