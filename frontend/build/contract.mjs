// Writes src/generated from the Python side, so that the messages and the talkers' colours are defined only there.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const CONSTANTS = `
import json
from roomears.common import rig
from roomears.common.picture import style
from roomears.console import api
from roomears.coordinator.fusion import settings
for module, names in [
    (style, "TALKER_COLOURS DARK_COLOURS"),
    (api, "MOST_TABS MOST_SOURCES MOST_SPECTROGRAM_COLUMNS MOST_LIVE_SPAN_S MOST_UTTERANCES"),
    (settings, "BAND_HZ"),
    (rig, "MAX_ROOM_M"),
]:
    for name in names.split():
        print(f"export const {name} = {json.dumps(getattr(module, name))} as const;")
`;

const python = (...args) =>
  execFileSync("uv", ["run", "--no-sync", "python", ...args], { cwd: "..", encoding: "utf8" });

/** The compiler reads tuples in their older spelling, and would make a type of every titled field. */
function forCompiler(key, value) {
  if (key === "title" && typeof value === "string") return undefined;
  if (!value?.prefixItems) return value;
  const { prefixItems, ...rest } = value;
  return { ...rest, items: prefixItems };
}

const schema = JSON.parse(python("-m", "roomears.console.api"), forCompiler);
const options = { additionalProperties: false, bannerComment: "", format: false };
mkdirSync("src/generated", { recursive: true });
writeFileSync("src/generated/contract.ts", await compile(schema, "ConsoleMessage", options));
writeFileSync("src/generated/constants.ts", python("-c", CONSTANTS));
