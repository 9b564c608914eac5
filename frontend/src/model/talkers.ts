// Each talker as the page shows them: name, colour, place, and whether they speak.
import { computed } from "@preact/signals";
import { DARK_COLOURS, TALKER_COLOURS } from "../generated/constants";
import type { SpotView, TalkerView } from "../generated/contract";
import type { Pair } from "./basics";
import { isLive, maps, phase, steady, talkers } from "./session";
import { cursorS, scope } from "./time";
import { turnFrom } from "./turns";

/** Under this, a talker's peak may be chance or another's echo. */
const HEARD_STRENGTH = 0.3;
const STRAY_M = 1;
/** A position is finer than a peak, so a peak this near it is taken to be the same place. */
const SEAT_M = 0.35;

export interface Figure extends TalkerView {
  place: Pair | null;
  /** Null unless the map's span has enough of their voice. */
  spot: SpotView | null;
  isHeard: boolean;
}

export const nameOf = ({ id, name }: Pick<TalkerView, "id" | "name">) => name || `Talker ${id}`;

export function coloursOf(id: number) {
  const colour = TALKER_COLOURS.at((id - 1) % TALKER_COLOURS.length) ?? TALKER_COLOURS[0];
  return { "--talker": colour, "--on-talker": DARK_COLOURS.some((dark) => dark === colour) ? "#fff" : "#000" };
}

export const roster = steady(() => talkers.value.map(({ id, name }) => ({ id, name })));

export const speakingIds = steady(() => {
  if (isLive.value) return talkers.value.filter((own) => own.speaking && phase.value === "running").map(({ id }) => id);
  if (scope.value === "whole") return [];
  const speaks = (id: number) => (turnFrom(id, cursorS.value)?.[0] ?? Infinity) <= cursorS.value;
  return roster.value.map(({ id }) => id).filter(speaks);
});

/** Live, a few seconds of a track may be another's leak, so the tracker's place is trusted over the map's peak. */
function figureOf(talker: TalkerView): Figure {
  const reply = maps.value;
  const seat: Pair | null = talker.position && [talker.position[0], talker.position[1]];
  const isHeard =
    talker.speaking || !reply || (turnFrom(talker.id, reply.span_s[0])?.[0] ?? Infinity) < reply.span_s[1];
  const tracked = isLive.value ? seat : null;
  const isTheirs = ({ id, strength, place: [x, y] }: SpotView) =>
    id === talker.id &&
    strength >= HEARD_STRENGTH &&
    (!tracked || Math.hypot(x - tracked[0], y - tracked[1]) < STRAY_M);
  const spot = (isHeard && reply?.spots.find(isTheirs)) || null;
  const hasLeft = !tracked && spot && (!seat || Math.hypot(spot.place[0] - seat[0], spot.place[1] - seat[1]) > SEAT_M);
  return hasLeft
    ? { ...talker, spot, place: spot.place, uncertainty: null, isHeard }
    : { ...talker, spot, place: seat, isHeard };
}

export const figures = computed(() => talkers.value.map(figureOf));
