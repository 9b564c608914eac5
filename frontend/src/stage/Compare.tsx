import { entry } from "../model/basics";
import { RULES, rule } from "../model/fusion";
import { maps } from "../model/session";
import { chooseView } from "../model/view";
import { SmallPlan } from "./SmallPlan";

export function Compare() {
  return (
    <div class="compare">
      <p class="lead">
        A glow with no talker on it is a <strong>ghost</strong>: rays to two different talkers cross there, and only the
        joint map can tell, because it asks the nodes to agree on the voice.
      </p>
      <div class="rules">
        {RULES.toReversed().map(({ value, label, meaning }) => (
          <button
            key={value}
            type="button"
            class="card"
            aria-current={rule.value === value}
            title="Show this on the floor plan"
            onClick={() => {
              rule.value = value;
              chooseView("floor");
            }}
          >
            <SmallPlan raster={entry(maps.value?.rules, value)} label={`${label} map`} />
            <strong>{label}</strong>
            <span class="hint">{meaning}</span>
          </button>
        ))}
      </div>
    </div>
  );
}
