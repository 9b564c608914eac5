import { computed } from "@preact/signals";
import { AudioLines, Headphones, Maximize, Pause, Play, X, ZoomIn, ZoomOut } from "lucide-preact";
import { isRaw, microphone, mixText, soloIds, soloists, wantsRaw } from "../audio/mix";
import { isPlaying, togglePlaying } from "../audio/player";
import { isLive, nowS, phase } from "../model/session";
import { cursorS } from "../model/time";
import { showsSpectrogram } from "../model/view";
import { clock } from "../model/words";
import { Button, Choice, TextButton } from "../widgets/buttons";
import { isDefault, resetWindow, zoomTime } from "./window";

const time = computed(() => (isLive.value ? clock(nowS.value) : `${clock(cursorS.value, 1)} / ${clock(nowS.value)}`));

export const zoomAtCursor = (factor: number) => zoomTime(factor, isLive.value ? nowS.value : cursorS.value);

export function Transport() {
  const [start, stop] = isLive.value ? ["Listen", "Stop"] : ["Play", "Pause"];
  return (
    <div class="transport">
      <TextButton
        label={isPlaying.value ? stop : start}
        icon={isPlaying.value ? Pause : isLive.value ? Headphones : Play}
        kind="primary"
        disabled={isLive.value && phase.value !== "running" && !isPlaying.value}
        onClick={togglePlaying}
      />
      <span class="figure time">{time}</span>
      <Choice
        label="Sound"
        value={isRaw.value ? "raw" : "track"}
        onChange={(sound) => (wantsRaw.value = sound === "raw")}
        options={[
          { value: "track", label: "Separated" },
          { value: "raw", label: "Raw microphone", disabled: microphone.value === null },
        ]}
      />
      <span class="hearing">
        <Headphones size={14} aria-hidden />
        <span class="clipped">{mixText}</span>
        {soloists.value.length > 0 && (
          <Button label="Hear everyone" icon={X} kind="quiet" onClick={() => (soloIds.value = new Set())} />
        )}
      </span>
      <span class="row">
        <TextButton
          label="Spectrogram"
          icon={AudioLines}
          kind="quiet"
          pressed={showsSpectrogram.value}
          onClick={() => (showsSpectrogram.value = !showsSpectrogram.value)}
        />
        <Button label="Show less time" icon={ZoomIn} kind="quiet" onClick={() => zoomAtCursor(2)} />
        <Button label="Show more time" icon={ZoomOut} kind="quiet" onClick={() => zoomAtCursor(0.5)} />
        <Button
          label={isLive.value ? "Back to now" : "Fit the recording"}
          icon={Maximize}
          kind="quiet"
          disabled={isDefault.value}
          onClick={resetWindow}
        />
      </span>
    </div>
  );
}
