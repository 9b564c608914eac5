export type Pair = [number, number];
export type Point = [number, number, number];

export const clamp = (value: number, low: number, high: number) => Math.min(Math.max(value, low), high);
export const roundTo = (value: number, digits: number) => Number(value.toFixed(digits));
export const radians = (degrees: number) => (degrees * Math.PI) / 180;
export const degrees = (radians: number) => (radians * 180) / Math.PI;
export const ordered = (a: number, b: number): Pair => (a <= b ? [a, b] : [b, a]);

/** Keys are users' names for nodes, and one may be called "constructor". */
export function entry<T>(record: Record<string, T> | undefined, name: string): T | undefined {
  return record && Object.hasOwn(record, name) ? record[name] : undefined;
}

export function toggled<T>(set: ReadonlySet<T>, item: T): ReadonlySet<T> {
  const copy = new Set(set);
  if (!copy.delete(item)) copy.add(item);
  return copy;
}

/** An offset on the screen, where y runs down, for an angle that runs anticlockwise from +x. */
export const towards = (angleDeg: number, length: number): Pair => [
  length * Math.cos(radians(angleDeg)),
  -length * Math.sin(radians(angleDeg)),
];
