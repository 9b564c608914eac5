// A polar plot for each node: how likely a talker is in each direction.
import { range } from "d3-array";
import type { NodeView } from "../generated/contract";
import { entry, towards } from "../model/basics";
import { drawnNodes } from "../model/layout";
import { STATES } from "../model/nodes";
import { maps } from "../model/session";
import { coloursOf, figures } from "../model/talkers";
import { hasFloor, tab } from "../model/view";
import { TextButton } from "../widgets/buttons";
import { bytesOf } from "../widgets/Heat";
import { Blank, Note } from "../widgets/pieces";
import { useSize } from "../widgets/useSize";
import { TalkerMark } from "./TalkerMark";

const RIM = 38;
const CAPTION = 54;
const SMALLEST = 180;

const EXAMPLE = `[[node]]
name = "desk"
position = [1.2, 1.8, 1.1]
yaw_deg = 90
mics = [[-0.03, 0, 0], [0.03, 0, 0]]`;

export function NoGeometry() {
  return (
    <Blank title="No map: the microphones' places are not known">
      <p>
        You can still hear each talker and see who spoke when. For directions, give a node its <code>mics</code> in a
        rig file. For a floor plan, also give two or more nodes a <code>position</code> and a <code>yaw_deg</code>. Then
        run it again with that rig.
      </p>
      <pre>{EXAMPLE}</pre>
    </Blank>
  );
}

export function Directions() {
  const [ref, { width, height }] = useSize<HTMLDivElement>();
  const arrays = drawnNodes.value.filter((node) => (node.mics?.length ?? 0) > 1);
  const sizeWith = (columns: number) =>
    Math.min(width / columns, height / Math.ceil(arrays.length / columns) - CAPTION);
  const size = Math.floor(Math.max(SMALLEST, ...arrays.map((_, index) => sizeWith(index + 1) - 2)));
  return (
    <div class="directions">
      <div ref={ref} class="polars">
        {width > 0 && arrays.map((node) => <Polar key={node.name} node={node} size={size} />)}
      </div>
      {!hasFloor.value && (
        <div class="row">
          <Note>
            One array tells direction, but not distance. A floor plan needs two or more that have their places.
          </Note>
          {arrays.length > 1 && <TextButton label="Place the nodes" onClick={() => (tab.value = "setup")} />}
        </div>
      )}
    </div>
  );
}

function Polar({ node, size }: { node: NodeView; size: number }) {
  const radius = size / 2 - RIM;
  const raster = entry(maps.value?.bearing_maps, node.name);
  const outline = raster && [...bytesOf(raster)].map((byte, angle) => towards(angle, (radius * byte) / 255));
  const { label, tone } = STATES[node.state];
  return (
    <figure class="polar" style={{ width: `${size}px` }}>
      <svg
        width={size}
        height={size}
        viewBox={`${-size / 2} ${-size / 2} ${size} ${size}`}
        aria-label={`Directions from ${node.name}`}
      >
        <circle class="dial" r={radius} />
        <g class="grid">
          <circle r={radius / 2} />
          <path
            d={range(0, 360, 30)
              .map((angle) => `M0 0l${towards(angle, radius)}`)
              .join("")}
          />
          {range(0, 360, 90).map((angle) => (
            <text key={angle} class="x-tick" transform={`translate(${towards(angle, radius + 24)})`}>
              {angle}°
            </text>
          ))}
        </g>
        {outline && <polygon class="lobes" points={outline.join(" ")} />}
        {figures.value.map((talker) => {
          const bearing = entry(talker.bearings_deg, node.name);
          if (bearing === undefined) return null;
          return (
            <g key={talker.id} class="evidence in-focus" style={coloursOf(talker.id)}>
              {talker.isHeard && <path class="rays" d={`M0 0l${towards(bearing, radius)}`} />}
              <TalkerMark talker={talker} at={towards(bearing, radius)} />
            </g>
          );
        })}
        <rect class="case" x={-5} y={-5} width={10} height={10} rx={3} />
      </svg>
      <figcaption>
        <strong>{node.name}</strong> {tone !== "good" && `· ${label.toLowerCase()}`}
        <span class="hint">
          {node.yaw_deg === null ? "From its own +x" : "From the room's +x"}
          {node.mics?.length === 2 && ". A pair also hears a mirror image"}
        </span>
      </figcaption>
    </figure>
  );
}
