import { type ScaleLinear, scaleUtc } from "d3-scale";
import { seek } from "../audio/player";
import { isLive, nowS } from "../model/session";
import { cursorS, mapSpan, windowS } from "../model/time";
import { clock } from "../model/words";
import { drag, onKeys } from "../widgets/gestures";
import { shown } from "./window";

export type TimeScale = ScaleLinear<number, number>;

const PIXELS_PER_TICK = 90;

export function timeAt(event: PointerEvent, x: TimeScale) {
  return x.invert(event.clientX - (event.currentTarget as Element).getBoundingClientRect().left);
}

export function Ruler({ x, width }: { x: TimeScale; width: number }) {
  const dates = scaleUtc(
    shown.value.map((seconds) => 1000 * seconds),
    [0, width],
  ).ticks(Math.max(width / PIXELS_PER_TICK, 4));
  const ticks = dates.map((date) => date.getTime() / 1000);
  const digits = ticks.some((seconds) => seconds % 1) ? 1 : 0;
  return (
    <div class="ruler">
      {ticks.map((seconds) => (
        <span key={seconds} class="tick" style={{ left: `${x(seconds)}px` }} aria-hidden>
          {x(seconds) < width - 40 && clock(seconds, digits)}
        </span>
      ))}
      {!isLive.value && <Scrubber x={x} />}
    </div>
  );
}

function Scrubber({ x }: { x: TimeScale }) {
  const scrub = (event: PointerEvent) => seek(timeAt(event, x));
  return (
    <div
      class="scrubber"
      role="slider"
      tabIndex={0}
      aria-label="Time"
      aria-valuemin={0}
      aria-valuemax={Math.round(nowS.value)}
      aria-valuenow={Math.round(cursorS.value)}
      aria-valuetext={clock(cursorS.value)}
      onPointerDown={(down) => {
        if (down.shiftKey) return;
        scrub(down);
        drag(down, scrub);
      }}
      onKeyDown={onKeys({ Home: () => seek(0), End: () => seek(nowS.value) })}
    />
  );
}

/** The cursor, and the span that the map covers. */
export function Playhead({ x }: { x: TimeScale }) {
  const span = isLive.value ? ([nowS.value - windowS.value, nowS.value] as const) : mapSpan.value;
  return (
    <>
      {span && <div class="span" style={{ left: `${x(span[0])}px`, width: `${x(span[1]) - x(span[0])}px` }} />}
      <div class="playhead" style={{ transform: `translateX(${x(isLive.value ? nowS.value : cursorS.value)}px)` }} />
    </>
  );
}
