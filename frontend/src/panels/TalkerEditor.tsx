import { Merge, Check as Tick } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { command } from "../api/http";
import type { TalkerView } from "../generated/contract";
import { nameOf, roster } from "../model/talkers";
import { TextButton } from "../widgets/buttons";
import { onKeys } from "../widgets/gestures";

export function TalkerEditor({ talker, close }: { talker: TalkerView; close: () => void }) {
  const [name, setName] = useState(talker.name);
  const [into, setInto] = useState("");
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.select();
  }, []);
  const others = roster.value.filter(({ id }) => id !== talker.id);
  const rename = async () => {
    if (name.trim() === talker.name || (await command("rename", { talker: talker.id, name: name.trim() }))) close();
  };
  const merge = async () => (await command("merge", { talker: talker.id, into: Number(into) })) && close();
  return (
    <fieldset class="editor" aria-label={`Edit ${nameOf(talker)}`} onKeyDown={onKeys({ Escape: close })}>
      <input
        ref={field}
        type="text"
        aria-label="Name"
        placeholder={`Talker ${talker.id}`}
        value={name}
        onInput={(event) => setName(event.currentTarget.value)}
        onKeyDown={onKeys({ Enter: rename })}
      />
      <TextButton label="Rename" icon={Tick} onClick={rename} />
      {others.length > 0 && (
        <>
          <select aria-label="Same person as" value={into} onChange={(event) => setInto(event.currentTarget.value)}>
            <option value="">Same person as…</option>
            {others.map((other) => (
              <option key={other.id} value={other.id}>
                {nameOf(other)}
              </option>
            ))}
          </select>
          <TextButton label="Merge" icon={Merge} disabled={!into} onClick={merge} />
        </>
      )}
    </fieldset>
  );
}
