// What a node's state means to the user.
import type { NodeView } from "../generated/contract";
import { clamp } from "./basics";

type Tone = "good" | "idle" | "bad";

export const STATES: Record<NodeView["state"], { label: string; tone: Tone; advice?: string }> = {
  live: { label: "Live", tone: "good" },
  used: { label: "Used", tone: "good" },
  muted: { label: "Muted", tone: "idle" },
  expected: {
    label: "Not joined",
    tone: "idle",
    advice:
      "It is in the rig, but has not joined. On its machine, run “roomears node” with this name and the same key.",
  },
  "no audio": {
    label: "No audio",
    tone: "bad",
    advice: "It answers, but sends no sound. Check its array's cable, and run “roomears devices” on its machine.",
  },
  down: {
    label: "Down",
    tone: "bad",
    advice: "It has stopped answering. Check its power and its network. It joins again by itself.",
  },
  unused: { label: "Not used", tone: "bad", advice: "It had no part in this result. The warnings say why." },
};

export const needsAttention = (node: NodeView) => STATES[node.state].tone === "bad" || node.faults.length > 0;

const QUIETEST_DB = -70;

/** From 0 to 1, for a meter. */
export const loudness = ({ level_db, state }: NodeView) =>
  level_db === null || state !== "live" ? 0 : clamp(1 - level_db / QUIETEST_DB, 0, 1);
