import { Maximize, ZoomIn, ZoomOut } from "lucide-preact";
import type { Pair } from "../model/basics";
import { bounds, drawnNodes } from "../model/layout";
import { maps } from "../model/session";
import { figures } from "../model/talkers";
import { Button } from "../widgets/buttons";
import { onKeys } from "../widgets/gestures";
import { boxAt, Heat } from "../widgets/Heat";
import { Evidence } from "./Evidence";
import { Grid } from "./Grid";
import { NodeMark } from "./NodeMark";
import { type Projection, useProjection } from "./projection";
import { TalkerMark } from "./TalkerMark";

const ZOOM_STEP = 1.4;
const PAN_STEP = 50;

export function FloorPlan() {
  const { ref, projection, zoomBy, panBy, reset } = useProjection(bounds.value);
  const [zoomIn, zoomOut] = [() => zoomBy(ZOOM_STEP), () => zoomBy(1 / ZOOM_STEP)];
  const keys = onKeys({
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    Home: reset,
    ArrowLeft: () => panBy(-PAN_STEP, 0),
    ArrowRight: () => panBy(PAN_STEP, 0),
    ArrowUp: () => panBy(0, -PAN_STEP),
    ArrowDown: () => panBy(0, PAN_STEP),
  });
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it zooms and pans by keyboard */}
      <div ref={ref} class="plan" role="application" aria-label="Floor plan" tabIndex={0} onKeyDown={keys}>
        {projection.width > 0 && <Drawing on={projection} />}
      </div>
      <div class="zoom">
        <Button label="Zoom in" icon={ZoomIn} onClick={zoomIn} />
        <Button label="Zoom out" icon={ZoomOut} onClick={zoomOut} />
        <Button label="Fit the room" icon={Maximize} onClick={reset} />
      </div>
    </>
  );
}

function Drawing({ on }: { on: Projection }) {
  const reply = maps.value;
  const box = ([left, right]: Pair, [bottom, top]: Pair) =>
    boxAt(on.x(left), on.y(top), on.x(right) - on.x(left), on.y(bottom) - on.y(top));
  const placed = figures.value.flatMap((talker) => (talker.place ? [{ talker, place: talker.place }] : []));
  return (
    <>
      <div class="floor" style={box(bounds.value.x, bounds.value.y)} />
      {reply?.floor && <Heat raster={reply.floor} enlarge={4} style={box(reply.x_m, reply.y_m)} />}
      {/* biome-ignore lint/a11y/noSvgWithoutTitle: the plan is labelled, and so is each mark */}
      <svg width={on.width} height={on.height}>
        <Grid on={on} />
        {placed.map(
          ({ talker, place }) => talker.isHeard && <Evidence key={talker.id} talker={talker} place={place} on={on} />,
        )}
        {drawnNodes.value.map(
          (node) => node.position && <NodeMark key={node.name} node={node} at={node.position} on={on} />,
        )}
        {placed.map(({ talker, place: [x, y] }) => (
          <TalkerMark
            key={talker.id}
            talker={talker}
            at={[on.x(x), on.y(y)]}
            radius={on.width < 500 ? 8 : 10}
            labelled={on.width >= 500 || talker.name !== ""}
          />
        ))}
      </svg>
    </>
  );
}
