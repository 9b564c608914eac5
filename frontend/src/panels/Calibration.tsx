// Places the nodes by what they have heard. The answer is a draft, like a node that has been dragged.
import { signal } from "@preact/signals";
import { AudioLines } from "lucide-preact";
import { request } from "../api/http";
import type { Calibrated } from "../generated/contract";
import { calibrated, draft } from "../model/layout";
import { can, isLive } from "../model/session";
import { complain, dismiss } from "../model/toast";
import { TextButton } from "../widgets/buttons";
import { Section } from "../widgets/pieces";

const isBusy = signal(false);
const answer = signal<Calibrated | null>(null);

async function calibrate() {
  isBusy.value = true;
  dismiss();
  try {
    answer.value = await (await request("calibrate", {}, { method: "POST" })).json();
    calibrated.value = answer.value?.layout ?? null;
    draft.value = calibrated.value;
  } catch (error) {
    complain(error);
  } finally {
    isBusy.value = false;
  }
}

export function Calibration() {
  if (!can.value?.calibrate) return null;
  const lines = answer.value?.layout === draft.value ? answer.value?.lines : null;
  const label = isBusy.value ? "Calibrating…" : "Calibrate";
  return (
    <Section
      title="No tape measure"
      aside={<TextButton label={label} icon={AudioLines} disabled={isBusy.value} onClick={calibrate} />}
    >
      <div role="status">
        {lines?.map((line) => <p key={line}>{line}</p>) ?? (
          <p class="hint">
            {isLive.value && "Talk for ten seconds at each of five places first. "}
            This places the nodes that have no pose by the speech that they heard, or all if each has one.
          </p>
        )}
      </div>
    </Section>
  );
}
