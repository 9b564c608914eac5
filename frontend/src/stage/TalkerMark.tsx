import { soloIds } from "../audio/mix";
import { hear, isPlaying } from "../audio/player";
import type { Pair } from "../model/basics";
import { connection, isLive } from "../model/session";
import { coloursOf, type Figure, nameOf, speakingIds } from "../model/talkers";
import { placeText, shortened } from "../model/words";
import { onKeys } from "../widgets/gestures";
import { Disc } from "../widgets/pieces";

interface Props {
  talker: Figure;
  at: Pair;
  radius?: number;
  nameGoes?: "above" | "below";
}

/** A talker in a drawing, who can be clicked to be heard. */
export function TalkerMark({ talker, at: [x, y], radius = 10, nameGoes }: Props) {
  const speaks = speakingIds.value.includes(talker.id);
  const moves = isLive.value ? connection.value === "open" : isPlaying.value;
  const isSolo = soloIds.value.has(talker.id);
  const listen = () => hear(talker.id);
  return (
    // biome-ignore lint/a11y/useSemanticElements: a drawing cannot hold a <button>
    <g
      class={`talker ${talker.isHeard ? "" : "quiet"}`}
      style={coloursOf(talker.id)}
      transform={`translate(${x} ${y})`}
      role="button"
      tabindex={0}
      aria-label={`Hear ${nameOf(talker)}${talker.place ? `, at ${placeText(talker.place)}` : ""}`}
      aria-pressed={isSolo && isPlaying.value}
      onClick={listen}
      onKeyDown={onKeys({ Enter: listen, " ": listen })}
    >
      <circle class="reach" r={radius + 10} />
      {speaks && <circle class={`pulse ${moves ? "moving" : ""}`} r={radius + 5} />}
      {isSolo && <circle class="solo" r={radius + 9} />}
      <Disc id={talker.id} radius={radius} />
      {nameGoes && (
        <foreignObject
          class="name-tag"
          x={-120}
          y={nameGoes === "above" ? -radius - 31 : radius + 7}
          width={240}
          height={24}
        >
          <span>{shortened(nameOf(talker))}</span>
        </foreignObject>
      )}
    </g>
  );
}
