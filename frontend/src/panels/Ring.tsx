// The ring as the token last went round it. Nodes that it missed stand apart, with no arrows.
import type { NodeView } from "../generated/contract";
import { degrees, towards } from "../model/basics";
import { STATES } from "../model/nodes";
import { measure, shortened } from "../model/words";

const RADIUS = 58;
const GAP = 12;

export function Ring({ ring, nodes, lapMs }: { ring: string[]; nodes: NodeView[]; lapMs: number | null }) {
  const outside = nodes.filter(({ name }) => !ring.includes(name));
  const step = 360 / ring.length;
  const gap = Math.min(degrees(GAP / RADIUS), step / 3);
  const label = ring.length ? `The ring goes from ${ring.join(" to ")}, and back` : "There is no ring";
  return (
    <figure class="ring">
      <svg viewBox="-160 -88 320 176" role="img" aria-label={label}>
        <marker id="arrow" viewBox="0 -4 8 8" refX={6} markerWidth={5} markerHeight={5} orient="auto">
          <path d="M0-4 8 0 0 4z" />
        </marker>
        {ring.length === 0 && <circle class="no-walls" r={RADIUS} />}
        {ring.map((name, index) => {
          const angle = 90 - index * step;
          const arc = `A${RADIUS} ${RADIUS} 0 ${step - 2 * gap > 180 ? 1 : 0} 1 ${towards(angle - step + gap, RADIUS)}`;
          const [x, y] = towards(angle, RADIUS + 17);
          const tone = STATES[nodes.find((node) => node.name === name)?.state ?? "down"].tone;
          return (
            <g key={name} class={tone}>
              <path class="hop" d={`M${towards(angle - gap, RADIUS)}${arc}`} marker-end="url(#arrow)" />
              <circle class="member" r={ring.length > 16 ? 2 : 6} transform={`translate(${towards(angle, RADIUS)})`} />
              {ring.length <= 16 && (
                <text x={x} y={y} text-anchor={Math.abs(x) < 8 ? "middle" : x > 0 ? "start" : "end"}>
                  {shortened(name, 13)}
                </text>
              )}
            </g>
          );
        })}
        <text class="lap" y={-6}>
          {measure(lapMs, "ms")}
        </text>
        <text class="lap-name" y={14}>
          {ring.length ? "a lap" : "no ring"}
        </text>
      </svg>
      {outside.length > 0 && (
        <figcaption class="hint">Not in the ring: {outside.map(({ name }) => name).join(", ")}</figcaption>
      )}
    </figure>
  );
}
