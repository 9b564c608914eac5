// Light or dark: the system's choice, until the user makes another.
import { computed, effect, signal } from "@preact/signals";

const KEY = "roomears-theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const isSystemDark = signal(system.matches);
const chosen = signal(withStorage((storage) => storage.getItem(KEY)));

export const isDark = computed(() => (chosen.value ? chosen.value === "dark" : isSystemDark.value));

export function toggleTheme() {
  const next = isDark.value ? "light" : "dark";
  const followsSystem = (next === "dark") === isSystemDark.value;
  chosen.value = followsSystem ? null : next;
  withStorage((storage) => (followsSystem ? storage.removeItem(KEY) : storage.setItem(KEY, next)));
}

export function followTheme() {
  system.addEventListener("change", () => {
    isSystemDark.value = system.matches;
  });
  effect(() => document.documentElement.setAttribute("data-theme", isDark.value ? "dark" : "light"));
}

/** A browser that blocks cookies throws at any use of its storage. */
function withStorage<T>(use: (storage: Storage) => T): T | null {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}
