import type { Done, Failure, Layout, Merging, Muting, Recording, Renaming, Sabotage } from "../generated/contract";
import { part } from "../model/session";
import { complain, dismiss, tell } from "../model/toast";

type Query = Record<string, string | number | string[]>;

interface Commands {
  rename: Renaming;
  merge: Merging;
  undo: Record<string, never>;
  record: Recording;
  mute: Muting;
  rig: Layout;
  sabotage: Sabotage;
}

const token = new URLSearchParams(location.search).get("token") ?? "";

export function address(path: string, query: Query = {}): string {
  const url = new URL(`api/${path}`, location.href);
  for (const [key, value] of Object.entries({ ...query, token, ...(part.value !== null && { part: part.value }) })) {
    for (const one of [value].flat()) url.searchParams.append(key, String(one));
  }
  return url.href;
}

/** Throws an error whose message is fit to show. */
export async function request(path: string, query?: Query, init?: RequestInit): Promise<Response> {
  const response = await fetch(address(path, query), init).catch(() => {
    throw new Error("roomears does not answer. Check that it is still running.");
  });
  if (response.ok) return response;
  const failure: Failure | null = await response.json().catch(() => null);
  throw new Error(failure?.error ?? `roomears refused that, with status ${response.status}.`);
}

/** Tells the user how it went. */
export async function command<Name extends keyof Commands>(name: Name, body: Commands[Name]): Promise<boolean> {
  try {
    const init = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const { message }: Done = await (await request(name, {}, init)).json();
    if (message) tell(message);
    else dismiss();
    return true;
  } catch (error) {
    complain(error);
    return false;
  }
}
