// One player for live and recorded sound: it fetches the next piece of the mix, and queues it on the sound card's clock.
import { batch, effect, signal } from "@preact/signals";
import { request } from "../api/http";
import { MOST_SOURCES } from "../generated/constants";
import { clamp } from "../model/basics";
import { connection, isLive, nowS, phase, state } from "../model/session";
import { chosenSpan, cursorS, scope } from "../model/time";
import { complain } from "../model/toast";
import { turnFrom } from "../model/turns";
import { mutedIds, soloIds, soloists, sources, volumeDb, wantsRaw } from "./mix";
import { Output, RATE } from "./output";

const PIECE_S = 1;
const AHEAD_S = 1.5;
const LEAD_S = 0.03;
const TICK_MS = 50;
/** Live, playing keeps this far behind the newest sound, against the network's jitter; and never further than the most. */
const BEHIND_S = { usual: 0.5, most: 3 };

export const isPlaying = signal(false);

let output: Output | undefined;
/** The sound card's time at the timeline's zero. Null until the first piece has come, and after a gap. */
let zeroAtS: number | null = null;
let feeding = 0;

const positionS = () => (output && zeroAtS !== null ? output.context.currentTime - zeroAtS : null);
const newestS = () => state.peek()?.audio_stop_s ?? 0;
const endS = () => (isLive.peek() ? newestS() : (chosenSpan.peek()?.[1] ?? nowS.peek()));
const liveEdgeS = () => Math.max(newestS() - BEHIND_S.usual, 0);
const onSample = (seconds: number) => Math.round(seconds * RATE) / RATE;

async function fetchMix(wanted: string[], start_s: number, stop_s: number) {
  const mix = new Float32Array(Math.round((stop_s - start_s) * RATE));
  for (let first = 0; first < wanted.length; first += MOST_SOURCES) {
    const response = await request("audio", { source: wanted.slice(first, first + MOST_SOURCES), start_s, stop_s });
    new Float32Array(await response.arrayBuffer()).forEach((sample, index) => {
      mix[index % mix.length] = (mix[index % mix.length] ?? 0) + sample;
    });
  }
  return mix;
}

/** Until a newer call takes over. The old sound goes on until the new has come, so a switch is at the same instant. */
async function feed(to: Output, fromS: number) {
  const own = ++feeding;
  let nextS = onSample(fromS);
  let isFirst = true;
  while (own === feeding) {
    const heardS = positionS() ?? nextS;
    if (isLive.peek() && newestS() - heardS > BEHIND_S.most) {
      [nextS, zeroAtS, isFirst] = [onSample(liveEdgeS()), null, true];
    }
    const stopS = onSample(Math.min(nextS + PIECE_S, endS()));
    const hasRunDry = heardS >= nextS;
    const leastS = isLive.peek() ? (hasRunDry && !isFirst ? 0.9 * BEHIND_S.usual : 0.1) : 0;
    if (stopS - nextS <= leastS || nextS - heardS > AHEAD_S) {
      if (hasRunDry && !isLive.peek()) return finish();
      await new Promise((resolve) => setTimeout(resolve, TICK_MS));
      continue;
    }
    const mix = await fetchMix(sources.peek(), nextS, stopS);
    if (own !== feeding) return;
    if (zeroAtS === null || (positionS() ?? 0) > (isFirst ? stopS : nextS)) {
      zeroAtS = onSample(to.context.currentTime + LEAD_S) - nextS;
    }
    if (isFirst) to.hush();
    to.queue(mix, zeroAtS + nextS);
    [nextS, isFirst] = [stopS, false];
  }
}

function startFeeding(fromS: number) {
  const own = feeding + 1;
  if (!output) return;
  feed(output, fromS).catch((error) => {
    if (own !== feeding) return;
    // Live sound comes back with the link.
    if (isLive.peek() && connection.peek() !== "open") return;
    pause();
    complain(error);
  });
}

function finish() {
  pause();
  cursorS.value = endS();
}

export function play() {
  output ??= new Output();
  output.setVolume(volumeDb.value);
  void output.context.resume();
  const [startS] = chosenSpan.value ?? [0];
  batch(() => {
    if (!isLive.value && scope.value === "whole") scope.value = "cursor";
    if (cursorS.value < startS || cursorS.value > endS() - 0.05) cursorS.value = startS;
    isPlaying.value = true;
  });
  output.hush();
  zeroAtS = null;
  startFeeding(isLive.value ? liveEdgeS() : cursorS.value);
}

export function pause() {
  feeding++;
  zeroAtS = null;
  isPlaying.value = false;
  output?.hush();
  // An idle sound card costs power.
  setTimeout(() => isPlaying.value || output?.context.suspend(), 250);
}

export const togglePlaying = () => (isPlaying.value ? pause() : play());

/** A chosen span is kept while the cursor stays in it. */
export function seek(timeS: number) {
  if (isLive.value) return;
  const span = chosenSpan.value;
  batch(() => {
    cursorS.value = clamp(timeS, 0, nowS.value);
    if (!span || timeS < span[0] || timeS > span[1]) scope.value = "cursor";
  });
  if (isPlaying.value && cursorS.value >= endS() - 0.05) finish();
  else if (isPlaying.value) play();
}

/** Plays one talker alone, from their next turn. Asked again, it stops, and brings the others back. */
export function hear(id: number) {
  if (isPlaying.value && soloists.value.length === 1 && soloIds.value.has(id)) {
    pause();
    soloIds.value = new Set();
    return;
  }
  batch(() => {
    soloIds.value = new Set([id]);
    mutedIds.value = new Set([...mutedIds.value].filter((muted) => muted !== id));
    wantsRaw.value = false;
  });
  const turn = turnFrom(id, cursorS.value + 0.2) ?? turnFrom(id, 0);
  if (turn && (cursorS.value < turn[0] || cursorS.value + 0.2 >= turn[1])) seek(turn[0]);
  if (!isPlaying.value) play();
}

export function runPlayer() {
  volumeDb.subscribe((decibels) => output?.setVolume(decibels));
  const refeed = () => isPlaying.value && startFeeding(positionS() ?? (isLive.value ? liveEdgeS() : cursorS.value));
  sources.subscribe(refeed);
  connection.subscribe((now) => now === "open" && refeed());
  phase.subscribe((now) => now === "ended" && isLive.value && pause());
  effect(() => {
    if (!isPlaying.value || isLive.value) return;
    const timer = setInterval(() => {
      const heardS = positionS();
      if (heardS !== null) cursorS.value = clamp(heardS, cursorS.value, endS());
    }, TICK_MS);
    return () => clearInterval(timer);
  });
}
