import { Mic, MicOff, X } from "lucide-preact";
import type { NodeView } from "../generated/contract";
import { degrees, type Point, roundTo, towards } from "../model/basics";
import { leftOut } from "../model/fusion";
import { moveNode, turnNode } from "../model/layout";
import { loudness, STATES } from "../model/nodes";
import { isArranging } from "../model/view";
import { placeText, shortened } from "../model/words";
import { drag, onKeys } from "../widgets/gestures";
import type { Projection } from "./projection";

const HALF = 11;
const HANDLE = 40;

interface Props {
  node: NodeView;
  at: Point;
  on: Projection;
}

export function NodeMark({ node, at, on }: Props) {
  const { label, tone } = STATES[node.state];
  const isLeftOut = leftOut.value.has(node.name);
  const remark = tone === "good" ? (isLeftOut ? "left out" : "") : label.toLowerCase();
  // Away from the arrow.
  const labelSide = towards(node.yaw_deg ?? 0, 1)[1] > 0.5 ? -1 : 1;
  const movable = isArranging.value ? moving({ node, at, on }) : { role: "img" as const };
  return (
    <g class={`node ${tone} ${isLeftOut ? "left-out" : ""}`} transform={`translate(${on.x(at[0])} ${on.y(at[1])})`}>
      {isArranging.value && <Handle node={node} at={at} on={on} />}
      <g
        class="body"
        aria-label={`Node ${node.name}, ${remark || label.toLowerCase()}, at ${placeText(at)}`}
        {...movable}
      >
        <circle class="reach" r={HALF + 9} />
        {node.state === "live" && <circle class="level" r={HALF + 2 + 16 * loudness(node)} />}
        <Case node={node} />
      </g>
      <text class="label" y={labelSide * (HALF + 14)}>
        {shortened(node.name)}
        {remark && <tspan class="remark"> · {remark}</tspan>}
      </text>
    </g>
  );
}

/** The arrow is the node's own +x. */
function Case({ node: { yaw_deg, state } }: { node: NodeView }) {
  const Icon = STATES[state].tone === "bad" ? X : state === "muted" ? MicOff : Mic;
  return (
    <>
      {yaw_deg !== null && <path class="nose" d={`M${HALF + 2} -5l7 5-7 5z`} transform={`rotate(${-yaw_deg})`} />}
      <circle class="case" r={HALF + 1} />
      <Icon x={-7} y={-7} size={14} strokeWidth={2.5} aria-hidden />
    </>
  );
}

function moving({ node, at: [x, y, z], on }: Props) {
  const nudge = (right: number, up: number) => (event: KeyboardEvent) => {
    const stepM = event.shiftKey ? 0.01 : 0.1;
    moveNode(node, [x + right * stepM, y + up * stepM, z]);
  };
  const turn = (by: number) => () => turnNode(node, (node.yaw_deg ?? 0) + by);
  return {
    role: "button" as const,
    tabindex: 0,
    "aria-description": "Arrow keys move it. Comma and full stop turn it.",
    onPointerDown: (down: PointerEvent) =>
      drag(down, ({ clientX, clientY }) => {
        const [right, up] = [(clientX - down.clientX) / on.pixelsPerM, (down.clientY - clientY) / on.pixelsPerM];
        moveNode(node, [roundTo(x + right, 2), roundTo(y + up, 2), z]);
      }),
    onKeyDown: onKeys({
      ArrowLeft: nudge(-1, 0),
      ArrowRight: nudge(1, 0),
      ArrowUp: nudge(0, 1),
      ArrowDown: nudge(0, -1),
      ",": turn(5),
      ".": turn(-5),
      "<": turn(1),
      ">": turn(-1),
    }),
  };
}

function Handle({ node, at, on }: Props) {
  const [right, down] = towards(node.yaw_deg ?? 0, HANDLE);
  const start = (event: PointerEvent) => {
    const plan = (event.currentTarget as SVGElement).ownerSVGElement?.getBoundingClientRect() ?? { left: 0, top: 0 };
    const [x, y] = [plan.left + on.x(at[0]), plan.top + on.y(at[1])];
    drag(event, ({ clientX, clientY }) => turnNode(node, Math.round(degrees(Math.atan2(y - clientY, clientX - x)))));
  };
  return (
    <g class="handle" tabindex={-1} onPointerDown={start}>
      <title>Drag to turn {node.name}</title>
      <line x2={right} y2={down} />
      <circle class="reach" cx={right} cy={down} r={16} />
      <circle class="knob" cx={right} cy={down} r={6} />
    </g>
  );
}
