import { heardTalkers } from "../audio/mix";
import { isPlaying, play, seek } from "../audio/player";
import { ordered, type Pair } from "../model/basics";
import { isLive } from "../model/session";
import { coloursOf, nameOf, roster } from "../model/talkers";
import { chooseSpan, chosenSpan, cursorS } from "../model/time";
import { byStop, turns } from "../model/turns";
import { counted } from "../model/words";
import { drag } from "../widgets/gestures";
import { Captions } from "./Captions";
import { type TimeScale, timeAt } from "./Ruler";

const CLICK_PIXELS = 4;

/** One step for each bar that can be told apart, however many turns there are: those within a pixel are joined. */
function bars(own: readonly Pair[], x: TimeScale, width: number): string {
  let path = "";
  let index = byStop.right(own, x.invert(0));
  for (let turn = own[index]; turn && x(turn[0]) < width; turn = own[index]) {
    const left = Math.max(x(turn[0]), 0);
    const right = Math.min(Math.max(x(turn[1]), left + 1), width);
    path += `M${left.toFixed(1)} 0H${right.toFixed(1)}V1H${left.toFixed(1)}z`;
    index = Math.max(index + 1, byStop.right(own, x.invert(right)));
  }
  return path;
}

/** A click moves the cursor, and a drag with the mouse chooses a span. */
function pointAt(down: PointerEvent, x: TimeScale) {
  if (isLive.value || down.shiftKey) return;
  const fromS = timeAt(down, x);
  let hasMoved = false;
  drag(
    down,
    (event) => {
      hasMoved ||= Math.abs(event.clientX - down.clientX) > CLICK_PIXELS;
      if (hasMoved && down.pointerType !== "touch") chooseSpan(ordered(fromS, timeAt(event, x)));
    },
    (event) => {
      if (!hasMoved && event.type === "pointerup") seek(fromS);
      if (!hasMoved || !chosenSpan.value || down.pointerType === "touch") return;
      cursorS.value = chosenSpan.value[0];
      if (isPlaying.value) play();
    },
  );
}

export function Lanes({ x, width }: { x: TimeScale; width: number }) {
  return (
    <div class="lanes" onPointerDown={(down) => pointAt(down, x)}>
      {roster.value.map((talker) => {
        const own = turns.value.get(talker.id) ?? [];
        return (
          <div
            key={talker.id}
            class={`lane ${heardTalkers.value.includes(talker) ? "" : "unheard"}`}
            style={coloursOf(talker.id)}
          >
            <svg
              viewBox={`0 -0.3 ${width} 1.6`}
              preserveAspectRatio="none"
              role="img"
              aria-label={`${nameOf(talker)} has ${counted(own.length, "turn")}`}
            >
              <path d={bars(own, x, width)} />
            </svg>
            <Captions id={talker.id} x={x} width={width} />
          </div>
        );
      })}
      {roster.value.length === 0 && <p class="lane hint">Turns appear here as people speak.</p>}
    </div>
  );
}
