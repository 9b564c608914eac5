import { scaleLinear } from "d3-scale";
import { useEffect } from "preact/hooks";
import { hear } from "../audio/player";
import { can } from "../model/session";
import { nameOf, roster } from "../model/talkers";
import { showsSpectrogram } from "../model/view";
import { Badge } from "../widgets/pieces";
import { useSize } from "../widgets/useSize";
import { Lanes } from "./Lanes";
import { Playhead, Ruler } from "./Ruler";
import { SpectrogramLane, spectrogramTitle } from "./SpectrogramLane";
import { Transport } from "./Transport";
import { useTimeZoom } from "./useTimeZoom";
import { followCursor, shown } from "./window";

export function Timeline() {
  return (
    <section class="timeline" aria-label="Who spoke when">
      <Transport />
      <div class={`score ${roster.value.length > 6 ? "crowded" : ""} ${can.value?.words ? "worded" : ""}`}>
        <div class="names">
          <h2 class="ruler">Who spoke when</h2>
          {showsSpectrogram.value && <p class="spectrogram hint">{spectrogramTitle}</p>}
          {roster.value.map((talker) => (
            <button
              key={talker.id}
              type="button"
              class="lane"
              tabIndex={-1}
              aria-label={nameOf(talker)}
              onClick={() => hear(talker.id)}
            >
              <Badge id={talker.id} />
              <span class="clipped">{nameOf(talker)}</span>
            </button>
          ))}
        </div>
        <Tracks />
      </div>
    </section>
  );
}

function Tracks() {
  const [ref, { width }] = useSize<HTMLDivElement>();
  useTimeZoom(ref, width);
  useEffect(followCursor, []);
  const x = scaleLinear(shown.value, [0, width]);
  return (
    <div ref={ref} class="tracks">
      {width > 0 && (
        <>
          <Ruler x={x} width={width} />
          {showsSpectrogram.value && <SpectrogramLane x={x} width={width} />}
          <Lanes x={x} width={width} />
          <Playhead x={x} />
        </>
      )}
    </div>
  );
}
