import { Mic, MicOff } from "lucide-preact";
import { command } from "../api/http";
import type { NodeView } from "../generated/contract";
import { loudness, STATES } from "../model/nodes";
import { can, hasEnded, isLive, nodes, state, steady } from "../model/session";
import { clock, counted, measure, percent, sentence } from "../model/words";
import { Button } from "../widgets/buttons";
import { Facts, Note, Section } from "../widgets/pieces";
import { RecordingSection } from "./RecordingSection";
import { Ring } from "./Ring";

const notices = steady(() => state.value?.notices ?? []);

export function HealthPanel() {
  return (
    <>
      <RecordingSection />
      {isLive.value && <RingSection />}
      <NodesSection />
      <Notices />
    </>
  );
}

function RingSection() {
  if (!state.value) return null;
  const { ring, lap_ms, delay_ms, load, method, output } = state.value;
  return (
    <Section title="The ring">
      <Ring ring={ring} nodes={nodes.value} lapMs={lap_ms} />
      <Facts
        facts={{
          "Sound to track": measure(delay_ms, "ms"),
          "Load here": percent(load),
          Method: `${method}, ${output}`,
        }}
      />
    </Section>
  );
}

function NodesSection() {
  return (
    <Section title={nodes.value.length ? counted(nodes.value.length, "node") : "No node has joined"}>
      <ul class="list">
        {nodes.value.map((node) => (
          <NodeCard key={node.name} node={node} />
        ))}
      </ul>
    </Section>
  );
}

export function StateTag({ node }: { node: NodeView }) {
  const { label, tone } = STATES[node.state];
  return <span class={`tag ${tone}`}>{label}</span>;
}

function factsOf(node: NodeView): Record<string, string> {
  const Drift = measure(node.drift_ppm, "ppm", 1);
  if (!isLive.value)
    return { Started: measure(node.offset_s, "s", 3), Drift, Microphones: String(node.mics?.length ?? "–") };
  return {
    Level: measure(node.level_db, "dB"),
    Drift,
    Loss: percent(node.loss, 1),
    Load: percent(node.load),
    Ping: measure(node.round_trip_ms, "ms"),
  };
}

/** A fault carries its own fix. */
function adviceFor({ state, faults, simulated }: NodeView) {
  if (hasEnded.value || faults.length > 0) return undefined;
  if (simulated && state === "expected") return "Its simulated machine is starting.";
  if (simulated && !simulated.is_running) return "Its simulated machine has stopped. Revive it under Set-up.";
  return simulated?.is_cut ? "Its simulated link is cut. Mend it under Set-up." : STATES[state].advice;
}

function NodeCard({ node }: { node: NodeView }) {
  const { tone } = STATES[node.state];
  const advice = adviceFor(node);
  const isMuted = node.state === "muted";
  const isThere = node.state !== "down" && node.state !== "expected";
  return (
    <li class="card node-card" aria-label={node.name}>
      <div class="row">
        <strong class="clipped">{node.name}</strong>
        <StateTag node={node} />
        <span class="hint clipped grow">{node.host}</span>
        {can.value?.mute && isThere && (
          <Button
            label={`${isMuted ? "Unmute" : "Mute"} ${node.name}`}
            text={isMuted ? "Unmute" : "Mute"}
            icon={isMuted ? Mic : MicOff}
            kind="quiet"
            onClick={() => command("mute", { node: node.name, muted: !isMuted })}
          />
        )}
      </div>
      {isLive.value && isThere && (
        <div class="meter" aria-hidden>
          <div style={{ transform: `scaleX(${loudness(node).toFixed(2)})` }} />
        </div>
      )}
      {isThere && <Facts facts={factsOf(node)} />}
      {node.faults.map((fault) => (
        <Note key={fault} warns>
          {sentence(fault)}
        </Note>
      ))}
      {advice && <Note warns={tone === "bad"}>{advice}</Note>}
      {!!node.lost_s && <p class="hint">Its device has dropped {measure(node.lost_s, "s", 2)} of sound in all.</p>}
    </li>
  );
}

function Notices() {
  return (
    <Section title={isLive.value ? "What has happened" : "Warnings"}>
      {notices.value.length === 0 && <p class="hint">{isLive.value ? "Nothing yet." : "None."}</p>}
      {notices.value.toReversed().map(({ text, warning, time_s }) => (
        <Note key={`${time_s} ${text}`} warns={warning}>
          {time_s !== null && <span class="figure hint">{clock(time_s)} </span>}
          {text}
        </Note>
      ))}
    </Section>
  );
}
