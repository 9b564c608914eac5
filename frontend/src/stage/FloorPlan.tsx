import { Maximize, ZoomIn, ZoomOut } from "lucide-preact";
import type { Pair, Point } from "../model/basics";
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
const NARROW = 500;
const NAME = { halfWidth: 55, reach: 50 };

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

/** A name goes above its talker, unless something is in the way there and nothing is below. */
function sideFor([x, y]: Pair, taken: (Pair | Point | null)[], { pixelsPerM }: Projection) {
  const isBlocked = (side: number) =>
    taken.some((other) => {
      const [across, along] = other ? [(other[0] - x) * pixelsPerM, side * (other[1] - y) * pixelsPerM] : [0, 0];
      return Math.abs(across) < NAME.halfWidth && along > 0 && along < NAME.reach;
    });
  return isBlocked(1) && !isBlocked(-1) ? "below" : "above";
}

function Drawing({ on }: { on: Projection }) {
  const reply = maps.value;
  const box = ([left, right]: Pair, [bottom, top]: Pair) =>
    boxAt(on.x(left), on.y(top), on.x(right) - on.x(left), on.y(bottom) - on.y(top));
  const placed = figures.value.flatMap((talker) => (talker.place ? [{ talker, place: talker.place }] : []));
  const taken = [...placed.map(({ place }) => place), ...drawnNodes.value.map(({ position }) => position)];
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
            radius={on.width < NARROW ? 8 : 10}
            nameGoes={on.width >= NARROW || talker.name ? sideFor([x, y], taken, on) : undefined}
          />
        ))}
      </svg>
    </>
  );
}
