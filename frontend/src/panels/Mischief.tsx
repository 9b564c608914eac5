// Under `simulate`: what can be done to a node, to see how the network copes.
import { Cable, Power, Scissors } from "lucide-preact";
import { command } from "../api/http";
import type { LinkView, Sabotage, Simulated } from "../generated/contract";
import { Button } from "../widgets/buttons";
import { NumberField } from "../widgets/fields";

const POOR_LINK: LinkView = { loss_percent: 5, delay_ms: 80, jitter_ms: 40 };
const FIELDS = [
  { key: "loss_percent", label: "Loss, %", max: 50, step: 1 },
  { key: "delay_ms", label: "Delay, ms", max: 5000, step: 10 },
  { key: "jitter_ms", label: "Jitter, ms", max: 5000, step: 10 },
] as const;

export function Mischief({ name, simulated: { is_running, is_cut, link } }: { name: string; simulated: Simulated }) {
  const act = (what: Sabotage["act"], to?: LinkView) => command("sabotage", { node: name, act: what, link: to });
  const isSpoilt = FIELDS.some(({ key }) => link[key] > 0);
  const button = (text: string) => ({ text, label: `${text}: ${name}` });
  return (
    <div class="mischief">
      <div class="row">
        <Button
          {...button(is_running ? "Kill" : "Revive")}
          icon={Power}
          onClick={() => act(is_running ? "kill" : "revive")}
        />
        <Button {...button(is_cut ? "Mend" : "Cut")} icon={Scissors} onClick={() => act(is_cut ? "mend" : "cut")} />
        <Button
          {...button(isSpoilt ? "Clear link" : "Spoil link")}
          icon={Cable}
          onClick={() => act("spoil", isSpoilt ? undefined : POOR_LINK)}
        />
      </div>
      {isSpoilt && (
        <div class="numbers">
          {FIELDS.map(({ key, label, max, step }) => (
            <NumberField
              key={key}
              label={label}
              fullLabel={`${label}: ${name}`}
              value={link[key]}
              min={0}
              max={max}
              step={step}
              onChange={(value) => act("spoil", { ...link, [key]: value })}
            />
          ))}
        </div>
      )}
    </div>
  );
}
