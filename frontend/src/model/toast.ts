// One short message at a time, about what the user has just done.
import { signal } from "@preact/signals";

const SHOWN_MS = 5000;

export const toast = signal<{ text: string; isError: boolean } | null>(null);
let timer: number | undefined;

/** An error stays until it is dismissed or replaced. */
export function tell(text: string, isError = false) {
  clearTimeout(timer);
  toast.value = { text, isError };
  if (!isError) timer = setTimeout(dismiss, SHOWN_MS);
}

export function dismiss() {
  toast.value = null;
}

export const complain = (error: unknown) => tell(error instanceof Error ? error.message : String(error), true);
