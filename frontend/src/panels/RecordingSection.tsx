import { Circle, Square } from "lucide-preact";
import { useState } from "preact/hooks";
import { command } from "../api/http";
import { can, state, steady } from "../model/session";
import { TextButton } from "../widgets/buttons";
import { Check } from "../widgets/fields";
import { Note, Section } from "../widgets/pieces";

export const recording = steady(() => state.value?.recording ?? null);

export function RecordingSection() {
  const [wantsRaw, setWantsRaw] = useState<boolean | null>(null);
  if (!recording.value) return null;
  const { on, path, reason } = recording.value;
  const raw = on ? recording.value.raw : (wantsRaw ?? recording.value.raw);
  const disabled = !can.value?.record;
  return (
    <Section
      title="Recording"
      aside={
        <TextButton
          label={on ? "Stop recording" : "Start recording"}
          icon={on ? Square : Circle}
          kind={on ? undefined : "danger"}
          disabled={disabled}
          onClick={() => command("record", on ? { on: false } : { on: true, raw })}
        />
      }
    >
      <p class="hint">
        {on ? "Each talker's track is being saved in " : "Nothing is being saved. Recordings go in "}
        <code>{path}</code>
      </p>
      <Check
        label="Also keep the raw microphones"
        checked={raw}
        disabled={disabled}
        onChange={(checked) => {
          setWantsRaw(checked);
          if (on) void command("record", { on, raw: checked });
        }}
      />
      {reason && <Note warns>{reason}</Note>}
    </Section>
  );
}
