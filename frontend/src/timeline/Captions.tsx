import { bisector } from "d3-array";
import type { Utterance } from "../generated/contract";
import { utterancesByTalker } from "../model/transcript";
import type { TimeScale } from "./Ruler";

const LEAST_PIXELS = 36;
/** Words may run on past their end, into the talker's silence. */
const MOST_OVERRUN_PIXELS = 240;

const byEnd = bisector((said: Utterance) => said.end_s);

/** One talker's words under their turns. Those with no room to be read are left for a closer look. */
export function Captions({ id, x, width }: { id: number; x: TimeScale; width: number }) {
  const own = utterancesByTalker.value.get(id) ?? [];
  const captions = [];
  let index = byEnd.right(own, x.invert(0));
  for (let said = own[index]; said && x(said.start_s) < width; said = own[++index]) {
    const left = Math.max(x(said.start_s), 0);
    const nextS = own[index + 1]?.start_s;
    const right = Math.min(nextS === undefined ? width : x(nextS), x(said.end_s) + MOST_OVERRUN_PIXELS, width);
    if (right - left < LEAST_PIXELS) continue;
    captions.push(
      <span
        key={index}
        class="lane-words clipped"
        style={{ left: `${left}px`, maxWidth: `${right - left}px` }}
        title={said.text}
        lang={said.language}
        dir="auto"
      >
        {said.text}
      </span>,
    );
  }
  return <>{captions}</>;
}
