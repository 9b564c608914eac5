import type { Raster } from "../generated/contract";
import { drawnNodes } from "../model/layout";
import { maps } from "../model/session";
import { coloursOf, figures } from "../model/talkers";
import { Heat } from "../widgets/Heat";
import { Disc } from "../widgets/pieces";

interface Props {
  raster: Raster | undefined;
  label: string;
  /** The node whose own map this is. With none, all nodes and the talkers are marked. */
  node?: string;
}

export function SmallPlan({ raster, label, node }: Props) {
  const { x_m = [0, 1], y_m = [0, 1] } = maps.value ?? {};
  const scale = (node === undefined ? 320 : 160) / (x_m[1] - x_m[0]);
  const [width, height] = [(x_m[1] - x_m[0]) * scale, (y_m[1] - y_m[0]) * scale];
  const at = (x: number, y: number) => `translate(${(x - x_m[0]) * scale} ${(y_m[1] - y) * scale})`;
  const marked = drawnNodes.value.filter(({ name }) => node === undefined || name === node);
  return (
    <div class="small-plan" style={{ "--aspect": `${width / height}` }}>
      {raster && <Heat raster={raster} enlarge={node === undefined ? 3 : 1} />}
      <svg viewBox={`0 0 ${width} ${height}`} role="img" aria-label={label}>
        {marked.map(
          ({ name, position }) =>
            position && (
              <rect
                key={name}
                class="case"
                transform={at(position[0], position[1])}
                x={-4}
                y={-4}
                width={8}
                height={8}
                rx={2}
              />
            ),
        )}
        {node === undefined &&
          figures.value.map(
            ({ id, place, isHeard }) =>
              place &&
              isHeard && (
                <g key={id} style={coloursOf(id)} transform={at(...place)}>
                  <Disc id={id} radius={6} />
                </g>
              ),
          )}
      </svg>
    </div>
  );
}
