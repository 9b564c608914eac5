import { computed } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { request } from "../api/http";
import { heardTalkers, isRaw, microphone, mixText, sources } from "../audio/mix";
import { MOST_SPECTROGRAM_COLUMNS } from "../generated/constants";
import type { Spectrogram } from "../generated/contract";
import { clamp } from "../model/basics";
import { can, connection, isLive, state, steady } from "../model/session";
import { isTabHidden } from "../model/view";
import { Heat } from "../widgets/Heat";
import type { TimeScale } from "./Ruler";
import { shown } from "./window";

const REST_MS = { live: 300, result: 50 };

/** One voice is shown as it is heard. For several, it is the microphone that has them all. */
const subject = steady(() => {
  if (isRaw.value || heardTalkers.value.length === 1) return { source: sources.value[0], title: mixText.value };
  if (microphone.value === null) return { source: undefined, title: "Choose one talker" };
  return { source: `node:${microphone.value}`, title: `Microphone at ${microphone.value}` };
});

export const spectrogramTitle = computed(() => subject.value.title);

const query = steady(() => {
  const { source } = subject.value;
  const start_s = Math.max(shown.value[0], state.value?.audio_start_s ?? 0);
  const stop_s = Math.min(shown.value[1], state.value?.audio_stop_s ?? 0);
  const isWanted = connection.value === "open" && !isTabHidden.value;
  // A merge changes a track, and so does undoing it.
  return source && isWanted && stop_s > start_s + 0.1 ? { source, start_s, stop_s, edit: can.value?.undo } : null;
});

/** Keeps one request in flight, and then asks for whatever is wanted by that time. */
function useSpectrogram(width: number) {
  const [found, setFound] = useState<{ source: string; picture: Spectrogram } | Error | null>(null);
  useEffect(() => {
    let [isBusy, isOver] = [false, false];
    async function refresh() {
      const asked = query.peek();
      if (isBusy || isOver || !asked) return;
      isBusy = true;
      const { source, start_s, stop_s } = asked;
      const [from, to] = shown.peek();
      const columns = clamp(Math.round((width * (stop_s - start_s)) / (to - from)), 1, MOST_SPECTROGRAM_COLUMNS);
      await request("spectrogram", { source, start_s, stop_s, columns })
        .then(async (response) => setFound({ source, picture: await response.json() }))
        .catch(setFound);
      await new Promise((resolve) => setTimeout(resolve, isLive.peek() ? REST_MS.live : REST_MS.result));
      isBusy = false;
      if (query.peek() !== asked) void refresh();
    }
    const unsubscribe = query.subscribe(() => void refresh());
    return () => {
      isOver = true;
      unsubscribe();
    };
  }, [width]);
  return found;
}

export function SpectrogramLane({ x, width }: { x: TimeScale; width: number }) {
  const found = useSpectrogram(width);
  if (found instanceof Error) return <p class="spectrogram hint">{found.message}</p>;
  const picture = found && found.source === subject.value.source ? found.picture : null;
  const [left = 0, right = 0] = picture?.span_s.map(x) ?? [];
  return (
    <div class="spectrogram" role="img" aria-label={`Spectrogram: ${subject.value.title}`}>
      {picture && (
        <>
          <Heat raster={picture.raster} style={{ left: `${left}px`, width: `${right - left}px` }} />
          <span class="top">{picture.top_hz / 1000} kHz</span>
          <span class="bottom">0</span>
        </>
      )}
    </div>
  );
}
