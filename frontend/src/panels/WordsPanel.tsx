import { computed, signal } from "@preact/signals";
import { bisector, sum } from "d3-array";
import { useEffect, useRef } from "preact/hooks";
import { seek } from "../audio/player";
import type { Utterance } from "../generated/contract";
import { clamp } from "../model/basics";
import { can, isLive } from "../model/session";
import { coloursOf, nameOf, roster } from "../model/talkers";
import { cursorS } from "../model/time";
import { missing, utterances } from "../model/transcript";
import { clock } from "../model/words";
import { Download } from "../widgets/Download";
import { Badge, Note, Section } from "../widgets/pieces";

const FILES = { txt: "Text", vtt: "WebVTT", srt: "SRT", "seglst.json": "SegLST" };
const MOST_ROWS = 600;
const NEAR_END_PIXELS = 120;

const sought = signal("");
const byStart = bisector((said: Utterance) => said.start_s);

const found = computed(() => {
  const text = sought.value.trim().toLocaleLowerCase();
  return utterances.value.filter((said) => said.text.toLocaleLowerCase().includes(text));
});

/** The last to start by the cursor or, live, of all. */
const presentIndex = computed(
  () => (isLive.value ? found.value.length : byStart.right(found.value, cursorS.value)) - 1,
);

export function WordsPanel() {
  if (!can.value?.words) {
    return (
      <Section title="No transcript">
        <p class="hint">
          {isLive.value ? "For the words, start it with " : "For the words, run "}
          <code>{isLive.value ? "--transcribe" : "roomears transcribe DIR"}</code>.
        </p>
      </Section>
    );
  }
  const missingS = sum(missing.value, ([start, stop]) => stop - start);
  return (
    <div class="words">
      <Section title="Who said what">
        {can.value.download && (
          <div class="row">
            {Object.entries(FILES).map(([ending, name]) => (
              <Download key={ending} path={`transcript.${ending}`} label={`Download ${name}`} text={name} />
            ))}
          </div>
        )}
        <input
          type="text"
          aria-label="Find words"
          placeholder="Find words"
          value={sought.value}
          onInput={(event) => (sought.value = event.currentTarget.value)}
        />
        {missingS > 0 && (
          <Note warns>
            {clock(Math.ceil(missingS))} of speech was not transcribed. <code>roomears transcribe DIR</code> fills in
            what was recorded.
          </Note>
        )}
      </Section>
      <Script />
    </div>
  );
}

function Script() {
  const list = useRef<HTMLOListElement>(null);
  const isAtEnd = useRef(true);
  const [all, present] = [found.value, presentIndex.value];
  const step = MOST_ROWS / 3;
  const first = clamp((Math.floor(present / step) - 1) * step, 0, Math.max(all.length - MOST_ROWS, 0));
  const names = new Map(roster.value.map((talker) => [talker.id, nameOf(talker)]));

  // Only the list scrolls, since on a phone the page would too. Live, one who has scrolled back is left there.
  useEffect(() => {
    const [box, row] = [list.current, list.current?.querySelector<HTMLElement>("[aria-current=true]")];
    if (!box || !row || (isLive.value && !isAtEnd.current)) return;
    box.scrollTop = clamp(box.scrollTop, row.offsetTop + row.offsetHeight + 8 - box.clientHeight, row.offsetTop);
  }, [present, all]);

  if (all.length === 0) return <p class="hint script">{whyNone()}</p>;
  return (
    <ol
      ref={list}
      class="script"
      aria-label="Transcript"
      onScroll={({ currentTarget: box }) => {
        isAtEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PIXELS;
      }}
    >
      {all.slice(first, first + MOST_ROWS).map((said, row) => (
        <Line
          key={`${said.talker} ${said.start_s}`}
          said={said}
          name={row > 0 && all[first + row - 1]?.talker === said.talker ? "" : (names.get(said.talker) ?? "")}
          isPresent={first + row === present}
        />
      ))}
      {all.length > MOST_ROWS && !isLive.value && (
        <li class="hint">These are the lines round the cursor. Move it, or find words, to see the others.</li>
      )}
    </ol>
  );
}

function whyNone() {
  if (utterances.value.length > 0) return "Nobody said that.";
  return isLive.value ? "Words appear here some seconds after they are said." : "No words were recognised.";
}

function Line({ said, name, isPresent }: { said: Utterance; name: string; isPresent: boolean }) {
  const content = (
    <>
      <span class="figure hint">{clock(said.start_s)}</span>
      <span lang={said.language} dir="auto">
        {said.text}
      </span>
    </>
  );
  return (
    <li aria-current={isPresent} style={coloursOf(said.talker)}>
      {name && (
        <strong>
          <Badge id={said.talker} />
          <span class="clipped">{name}</span>
        </strong>
      )}
      {isLive.value ? (
        <p class="said">{content}</p>
      ) : (
        <button type="button" class="said" onClick={() => seek(said.start_s)}>
          {content}
        </button>
      )}
    </li>
  );
}
