import { computed } from "@preact/signals";
import { Columns3, RotateCcw } from "lucide-preact";
import { BAND_HZ, MOST_LIVE_SPAN_S } from "../generated/constants";
import { entry, toggled } from "../model/basics";
import { bandHz, leftOut, RULES, resetFusion, rule, weightOf, weights } from "../model/fusion";
import { drawnNodes, isPlaced } from "../model/layout";
import { can, isLive, maps, nowS, steady } from "../model/session";
import { chooseSpan, chosenSpan, mapSpan, scope, windowS } from "../model/time";
import { chooseView, hasBearings, hasFloor, view } from "../model/view";
import { mapWish } from "../model/wish";
import { measure } from "../model/words";
import { SmallPlan } from "../stage/SmallPlan";
import { Choice, TextButton } from "../widgets/buttons";
import { Download } from "../widgets/Download";
import { Check, NumberField, Slider } from "../widgets/fields";
import { Note, Section } from "../widgets/pieces";

const BAND_STEP_HZ = 250;
const WINDOWS_S = [0.5, 1, 2, 3, 5, 10, 20, 30, 60, MOST_LIVE_SPAN_S];

const placedNames = steady(() => drawnNodes.value.filter(isPlaced).map(({ name }) => name));

export function FusionPanel() {
  if (!can.value?.fuse || !hasBearings.value) {
    return (
      <Section title="Fusion">
        <Note>{can.value?.why_no_fusion || "There is nothing to fuse until the rig lists some node's mics."}</Note>
      </Section>
    );
  }
  return (
    <>
      {hasFloor.value && <RuleSection />}
      {hasFloor.value && (
        <Section title="What each node hears">
          <ul class="own-maps">
            {placedNames.value.map((name) => (
              <OwnMap key={name} name={name} />
            ))}
          </ul>
        </Section>
      )}
      <BandSection />
      <SpanSection />
      <Exports />
      {hasFloor.value && <Preview />}
    </>
  );
}

function Preview() {
  return (
    <div class="preview">
      <SmallPlan raster={maps.value?.floor ?? undefined} label="The fused map" />
    </div>
  );
}

function RuleSection() {
  const isComparing = view.value === "compare";
  return (
    <Section title="Rule" aside={<TextButton label="Reset" icon={RotateCcw} kind="quiet" onClick={resetFusion} />}>
      <div class="spread">
        <Choice label="Rule" value={rule.value} options={RULES} onChange={(chosen) => (rule.value = chosen)} />
        <TextButton
          label="Side by side"
          icon={Columns3}
          pressed={isComparing}
          onClick={() => chooseView(isComparing ? "floor" : "compare")}
        />
      </div>
      <p class="hint">{RULES.find(({ value }) => value === rule.value)?.meaning}</p>
    </Section>
  );
}

function OwnMap({ name }: { name: string }) {
  const isIn = !leftOut.value.has(name);
  return (
    <li class={isIn ? "" : "left-out"}>
      <SmallPlan raster={entry(maps.value?.node_maps, name)} node={name} label={`The map of ${name} alone`} />
      <Check
        label={name}
        fullLabel={`Include ${name}`}
        checked={isIn}
        onChange={() => (leftOut.value = toggled(leftOut.value, name))}
      />
      <Slider
        label="Weight"
        fullLabel={`Weight of ${name}`}
        value={weightOf(name)}
        text={weightOf(name).toFixed(1)}
        min={0.1}
        max={3}
        step={0.1}
        disabled={!isIn}
        onChange={(weight) => (weights.value = { ...weights.value, [name]: weight })}
      />
    </li>
  );
}

/** Either end pushes the other along, so that the band is never empty. */
function BandSection() {
  const [low, high] = bandHz.value;
  return (
    <Section title="Band">
      <Slider
        label="From"
        fullLabel="Lowest frequency"
        value={low}
        text={measure(low, "Hz")}
        min={BAND_HZ[0]}
        max={BAND_HZ[1] - BAND_STEP_HZ}
        step={BAND_STEP_HZ}
        onChange={(hz) => (bandHz.value = [hz, Math.max(high, hz + BAND_STEP_HZ)])}
      />
      <Slider
        label="To"
        fullLabel="Highest frequency"
        value={high}
        text={measure(high, "Hz")}
        min={BAND_HZ[0] + BAND_STEP_HZ}
        max={BAND_HZ[1]}
        step={BAND_STEP_HZ}
        onChange={(hz) => (bandHz.value = [Math.min(low, hz - BAND_STEP_HZ), hz])}
      />
    </Section>
  );
}

const scopeName = computed(() => (typeof scope.value === "string" ? scope.value : "span"));

function chooseScope(name: typeof scopeName.value) {
  if (name === "span") chooseSpan(mapSpan.value ?? [0, nowS.value]);
  else scope.value = name;
}

function SpanSection() {
  const span = chosenSpan.value;
  return (
    <Section title="Time span">
      {!isLive.value && (
        <Choice
          label="Time span"
          value={scopeName.value}
          onChange={chooseScope}
          options={[
            { value: "whole", label: "All" },
            { value: "cursor", label: "Round the cursor" },
            { value: "span", label: "From, to" },
          ]}
        />
      )}
      {(isLive.value || scopeName.value === "cursor") && (
        <Slider
          label={isLive.value ? "The last" : "Length"}
          value={WINDOWS_S.indexOf(windowS.value)}
          text={`${windowS.value} s`}
          min={0}
          max={WINDOWS_S.length - 1}
          step={1}
          onChange={(index) => (windowS.value = WINDOWS_S[index] ?? windowS.value)}
        />
      )}
      {!isLive.value && span && (
        <div class="numbers">
          <NumberField
            label="From, s"
            value={span[0]}
            min={0}
            max={nowS.value}
            step={0.1}
            onChange={(start) => chooseSpan([start, span[1]])}
          />
          <NumberField
            label="To, s"
            value={span[1]}
            min={0}
            max={nowS.value}
            step={0.1}
            onChange={(stop) => chooseSpan([span[0], stop])}
          />
        </div>
      )}
      {!isLive.value && <p class="hint">Or drag across the turns in the timeline.</p>}
    </Section>
  );
}

function Exports() {
  const query = { wish: JSON.stringify(mapWish.value) };
  return (
    <Section title="Export this map">
      <div class="row">
        <Download path="map.png" query={query} label="Export PNG" text="PNG" />
        <Download path="map.npz" query={query} label="Export NPZ" text="NPZ, with its axes" />
      </div>
    </Section>
  );
}
