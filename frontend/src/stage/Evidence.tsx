// What is drawn under a talker: the nodes' bearings, how far off the place may be, and where they have been.
import { soloists } from "../audio/mix";
import type { SpotView } from "../generated/contract";
import { degrees, entry, type Pair, towards } from "../model/basics";
import { leftOut } from "../model/fusion";
import { drawnNodes } from "../model/layout";
import { STATES } from "../model/nodes";
import { nodes } from "../model/session";
import { coloursOf, type Figure, speakingIds } from "../model/talkers";
import { hiddenLayers } from "../model/view";
import type { Projection } from "./projection";

const PAST_TALKER_M = 0.35;
const DEVIATIONS = 2;

export function Evidence({ talker, place, on }: { talker: Figure; place: Pair; on: Projection }) {
  const hidden = hiddenLayers.value;
  const inFocus = soloists.value.length ? soloists.value.map(({ id }) => id) : speakingIds.value;
  const rayOpacity = Math.min(2.2 / nodes.value.length, 0.55); // many nodes would make a thicket
  const trail = talker.spot?.trail ?? [];
  return (
    <g
      class={`evidence ${inFocus.includes(talker.id) ? "in-focus" : ""}`}
      style={{ ...coloursOf(talker.id), "--ray-opacity": rayOpacity }}
    >
      {!hidden.has("rays") && <path class="rays" d={rays(talker, place, on)} />}
      {!hidden.has("trails") && trail.length > 1 && (
        <polyline class="trail" points={trail.map(([, x, y]) => `${on.x(x)},${on.y(y)}`).join(" ")} />
      )}
      {!hidden.has("uncertain") && talker.spot && <Spread spot={talker.spot} on={on} />}
      {!hidden.has("uncertain") && talker.uncertainty && (
        <ellipse
          class="region"
          rx={talker.uncertainty.major_m * on.pixelsPerM}
          ry={talker.uncertainty.minor_m * on.pixelsPerM}
          transform={`translate(${on.x(place[0])} ${on.y(place[1])}) rotate(${-talker.uncertainty.angle_deg})`}
        />
      )}
    </g>
  );
}

/** A bearing turns with its node while the user turns that. */
function rays(talker: Figure, [x, y]: Pair, on: Projection): string {
  const segments = drawnNodes.value.map(({ name, state, position, yaw_deg }, index) => {
    const bearing = entry(talker.bearings_deg, name);
    const counts = STATES[state].tone === "good" && !leftOut.value.has(name);
    if (bearing === undefined || !position || yaw_deg === null || !counts) return "";
    const lengthM = Math.hypot(x - position[0], y - position[1]) + PAST_TALKER_M;
    const turned = bearing + yaw_deg - (nodes.value[index]?.yaw_deg ?? 0);
    return `M${on.x(position[0])} ${on.y(position[1])}l${towards(turned, lengthM * on.pixelsPerM)}`;
  });
  return segments.join("");
}

/** The ellipse's axes are the covariance's eigenvectors. */
function Spread({ spot, on }: { spot: SpotView; on: Projection }) {
  const [[xx, xy], [, yy]] = spot.covariance_m2;
  const [mean, apart] = [(xx + yy) / 2, Math.hypot((xx - yy) / 2, xy)];
  const radius = (variance: number) => DEVIATIONS * Math.sqrt(Math.max(variance, 0)) * on.pixelsPerM;
  const angle = degrees(Math.atan2(2 * xy, xx - yy) / 2);
  return (
    <ellipse
      class="uncertainty"
      rx={radius(mean + apart)}
      ry={radius(mean - apart)}
      transform={`translate(${on.x(spot.place[0])} ${on.y(spot.place[1])}) rotate(${-angle})`}
    />
  );
}
