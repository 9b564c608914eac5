import { MapPin, Save, Undo2 } from "lucide-preact";
import { command } from "../api/http";
import { MAX_ROOM_M } from "../generated/constants";
import type { NodeView } from "../generated/contract";
import type { Point } from "../model/basics";
import { bounds, draft, drawnNodes, moveNode, placeNode, resizeRoom, roomSize, turnNode } from "../model/layout";
import { can, state, steady } from "../model/session";
import { Button, TextButton } from "../widgets/buttons";
import { Download } from "../widgets/Download";
import { NumberField } from "../widgets/fields";
import { Section } from "../widgets/pieces";
import { Calibration } from "./Calibration";
import { StateTag } from "./HealthPanel";
import { Mischief } from "./Mischief";

const AXES = ["x", "y", "z"];
const SIDES = ["Width", "Depth", "Height"];
const USUAL_HEIGHT_M = 2.7;

const rigPath = steady(() => state.value?.rig_path ?? "");

/** Changes that are made while it is being saved stay a draft. */
async function save() {
  const layout = draft.value;
  if (layout && (await command("rig", layout)) && draft.value === layout) draft.value = null;
}

export function SetupPanel() {
  return (
    <>
      <Section title="The rig" aside={draft.value && <span class="tag warn">Not saved</span>}>
        <p class="hint">
          Drag a node on the plan to move it, and its handle to turn it. The spots are sharpest when the rig is right.
        </p>
        <div class="row">
          <TextButton
            label="Save rig"
            icon={Save}
            kind="primary"
            disabled={!draft.value || !can.value?.save_rig}
            onClick={save}
          />
          <TextButton label="Revert" icon={Undo2} disabled={!draft.value} onClick={() => (draft.value = null)} />
          <Download path="rig" label="Download the saved rig" text="Download" />
        </div>
        {can.value?.save_rig ? (
          <p class="hint">
            Saving keeps your comments in <code>{rigPath}</code>
          </p>
        ) : (
          <p class="hint">It can be saved only while roomears runs, and has a rig file and a node.</p>
        )}
      </Section>
      <Calibration />
      <RoomSection />
      <NodesSection />
    </>
  );
}

function RoomSection() {
  const size = roomSize.value;
  const addWalls = () => resizeRoom([Math.ceil(bounds.value.x[1]), Math.ceil(bounds.value.y[1]), USUAL_HEIGHT_M]);
  return (
    <Section title="Room" aside={!size && <TextButton label="Add walls" onClick={addWalls} />}>
      {!size && <p class="hint">With no walls, talkers are sought round the nodes.</p>}
      <div class="numbers">
        {size?.map((metres, axis) => (
          <NumberField
            key={SIDES[axis]}
            label={`${SIDES[axis]}, m`}
            value={metres}
            min={0.5}
            max={MAX_ROOM_M}
            step={0.1}
            onChange={(side) => resizeRoom(size.with(axis, side) as Point)}
          />
        ))}
      </div>
    </Section>
  );
}

function NodesSection() {
  return (
    <Section title={drawnNodes.value.length ? "Nodes" : "No nodes yet"}>
      <ul class="list">
        {drawnNodes.value.map((node) => (
          <li key={node.name} class="card" aria-label={node.name}>
            <div class="row">
              <strong class="clipped">{node.name}</strong>
              <StateTag node={node} />
              <span class="grow" />
              {!node.position && (
                <Button label={`Place ${node.name}`} text="Place" icon={MapPin} onClick={() => placeNode(node)} />
              )}
            </div>
            {node.position && <Pose node={node} position={node.position} />}
            {!node.mics && (
              <p class="hint">
                It gives no bearings until the rig file lists its <code>mics</code>.
              </p>
            )}
            {can.value?.sabotage && node.simulated && <Mischief name={node.name} simulated={node.simulated} />}
          </li>
        ))}
      </ul>
    </Section>
  );
}

function Pose({ node, position }: { node: NodeView; position: Point }) {
  return (
    <div class="numbers">
      {position.map((metres, axis) => (
        <NumberField
          key={AXES[axis]}
          label={`${AXES[axis]}, m`}
          fullLabel={`${AXES[axis]} of ${node.name}`}
          value={metres}
          min={-MAX_ROOM_M}
          max={MAX_ROOM_M}
          step={0.01}
          onChange={(to) => moveNode(node, position.with(axis, to) as Point)}
        />
      ))}
      <NumberField
        label="Turn, °"
        fullLabel={`Turn of ${node.name}`}
        value={node.yaw_deg}
        min={-360}
        max={360}
        step={1}
        onChange={(yaw) => turnNode(node, yaw)}
      />
    </div>
  );
}
