import { computed } from "@preact/signals";
import { needsAttention } from "../model/nodes";
import { hasEnded, nodes } from "../model/session";
import { type Tab, tab } from "../model/view";
import { counted } from "../model/words";
import { onKeys } from "../widgets/gestures";
import { FusionPanel } from "./FusionPanel";
import { HealthPanel } from "./HealthPanel";
import { SetupPanel } from "./SetupPanel";
import { TalkersPanel } from "./TalkersPanel";
import { WordsPanel } from "./WordsPanel";

const TABS = {
  talkers: { label: "Talkers", Body: TalkersPanel },
  words: { label: "Words", Body: WordsPanel },
  fusion: { label: "Fusion", Body: FusionPanel },
  health: { label: "Health", Body: HealthPanel },
  setup: { label: "Set-up", Body: SetupPanel },
};
const ORDER = Object.keys(TABS) as Tab[];

const troubled = computed(() => (hasEnded.value ? 0 : nodes.value.filter(needsAttention).length));

function goTo(index: number) {
  tab.value = ORDER.at(index % ORDER.length) ?? tab.value;
  document.getElementById(`tab-${tab.value}`)?.focus();
}

const keys = onKeys({
  ArrowLeft: () => goTo(ORDER.indexOf(tab.value) - 1),
  ArrowRight: () => goTo(ORDER.indexOf(tab.value) + 1),
  Home: () => goTo(0),
  End: () => goTo(-1),
});

export function Panel() {
  const { Body } = TABS[tab.value];
  return (
    <aside class="panel">
      <div class="tabs" role="tablist" aria-label="Panels" onKeyDown={keys}>
        {ORDER.map((name) => (
          <button
            key={name}
            id={`tab-${name}`}
            type="button"
            role="tab"
            aria-selected={name === tab.value}
            aria-controls="panel-body"
            tabIndex={name === tab.value ? 0 : -1}
            onClick={() => (tab.value = name)}
          >
            {TABS[name].label}
            {name === "health" && troubled.value > 0 && (
              <span class="count" title={`${counted(troubled.value, "node")} to look at`}>
                {troubled}
              </span>
            )}
          </button>
        ))}
      </div>
      <div key={tab.value} id="panel-body" class="panel-body" role="tabpanel" aria-labelledby={`tab-${tab.value}`}>
        <Body />
      </div>
    </aside>
  );
}
