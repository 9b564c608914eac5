import { Headphones, Pause, Pencil, Play, Undo2, VolumeX } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { command } from "../api/http";
import { chosenMicrophone, microphone, microphones, mutedIds, soloIds, soloists, volumeDb } from "../audio/mix";
import { hear, isPlaying } from "../audio/player";
import { toggled } from "../model/basics";
import { can, isLive } from "../model/session";
import { coloursOf, type Figure, figures, nameOf, roster, speakingIds } from "../model/talkers";
import { spokenS } from "../model/turns";
import { clock, counted, measure, placeText } from "../model/words";
import { Button } from "../widgets/buttons";
import { Download } from "../widgets/Download";
import { Slider } from "../widgets/fields";
import { Badge, Note, Section } from "../widgets/pieces";
import { TalkerEditor } from "./TalkerEditor";

export const undo = () => can.value?.undo && command("undo", {});

export function TalkersPanel() {
  const count = roster.value.length;
  const undone = can.value?.undo;
  return (
    <>
      <Section
        title={count ? counted(count, "talker") : "No talkers"}
        aside={undone && <Button label={`Undo: ${undone}`} text="Undo" icon={Undo2} kind="quiet" onClick={undo} />}
      >
        <p class="hint">
          {count > 0 && "Click a talker to hear only their voice."}
          {count === 0 &&
            (isLive.value
              ? "Each person appears here a moment after they first speak."
              : "No speech was found in this recording.")}
        </p>
        <TalkerList />
        {count > 0 && !can.value?.edit && can.value?.why_no_edit && <p class="hint">{can.value.why_no_edit}</p>}
      </Section>
      <Listening />
      {can.value?.download && (
        <Section title="Who spoke when, as a file">
          <div class="row">
            <Download path="rttm" label="Download RTTM" text="RTTM" />
            <Download path="result" label="Download JSON" text="JSON" />
          </div>
        </Section>
      )}
    </>
  );
}

function TalkerList() {
  return (
    <ul class="list">
      {figures.value.map((talker) => (
        <TalkerRow key={talker.id} talker={talker} />
      ))}
    </ul>
  );
}

function TalkerRow({ talker }: { talker: Figure }) {
  const { id, place, merged } = talker;
  const [isEditing, setEditing] = useState(false);
  const main = useRef<HTMLButtonElement>(null);
  const name = nameOf(talker);
  const isAlone = isPlaying.value && soloists.value.length === 1 && soloIds.value.has(id);
  const Icon = isAlone ? Pause : Play;
  const speaks = speakingIds.value.includes(id);
  const close = () => {
    setEditing(false);
    main.current?.focus();
  };
  return (
    <li class={`talker-row ${speaks ? "speaks" : ""} ${soloIds.value.has(id) ? "chosen" : ""}`} style={coloursOf(id)}>
      <button
        ref={main}
        type="button"
        class="who"
        aria-label={`Hear ${name}`}
        aria-pressed={isAlone}
        onClick={() => hear(id)}
      >
        <Badge id={id} />
        <span class="lines">
          <strong>
            <span class="clipped">{name}</span>
            <Icon size={11} aria-hidden />
          </strong>
          <span class="hint clipped">
            {speaks ? <span class="speaking">Speaking</span> : `Spoke ${clock(Math.round(spokenS.value.get(id) ?? 0))}`}
            {place && ` · ${placeText(place)}`}
            {place && talker.uncertainty && ` ± ${Math.ceil(100 * talker.uncertainty.major_m)} cm`}
            {merged.length > 0 && ` · with ${merged.join(", ")}`}
          </span>
        </span>
      </button>
      <Button
        label={`Solo ${name}`}
        icon={Headphones}
        kind="quiet"
        pressed={soloIds.value.has(id)}
        onClick={() => (soloIds.value = toggled(soloIds.value, id))}
      />
      <Button
        label={`Mute ${name}`}
        icon={VolumeX}
        kind="quiet"
        pressed={mutedIds.value.has(id)}
        onClick={() => (mutedIds.value = toggled(mutedIds.value, id))}
      />
      {can.value?.edit && (
        <Button
          label={`Rename or merge ${name}`}
          icon={Pencil}
          kind="quiet"
          pressed={isEditing}
          onClick={() => setEditing(!isEditing)}
        />
      )}
      {can.value?.download && <Download path="track" query={{ talker: id }} label={`Download the track of ${name}`} />}
      {isEditing && <TalkerEditor talker={talker} close={close} />}
    </li>
  );
}

function Listening() {
  return (
    <Section title="Listening">
      <Slider
        label="Volume"
        value={volumeDb.value}
        text={measure(volumeDb.value, "dB")}
        min={-24}
        max={36}
        step={1}
        onChange={(decibels) => (volumeDb.value = decibels)}
      />
      {microphones.value.length > 1 && (
        <label class="spread">
          <span>Raw microphone at</span>
          <select
            value={chosenMicrophone.value ?? ""}
            onChange={(event) => (chosenMicrophone.value = event.currentTarget.value || null)}
          >
            <option value="">The nearest node</option>
            {microphones.value.map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        </label>
      )}
      {microphone.value === null && !isLive.value && <p class="hint">This result keeps no raw microphone.</p>}
      {isLive.value && isPlaying.value && (
        <Note>In the same room, wear headphones, or the microphones will hear this too.</Note>
      )}
    </Section>
  );
}
