/** As 1:05, or 1:01:05. */
export function clock(seconds: number, digits = 0): string {
  const steps = Math.floor(Math.max(seconds, 0) * 10 ** digits + 1e-6);
  const whole = Math.floor(steps / 10 ** digits);
  const two = (value: number) => String(value).padStart(2, "0");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const fraction = digits ? `.${String(steps % 10 ** digits).padStart(digits, "0")}` : "";
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}${fraction}`;
}

export function measure(value: number | null, unit: string, digits = 0): string {
  return value === null ? "–" : `${(Number(value.toFixed(digits)) + 0).toFixed(digits).replace("-", "−")} ${unit}`;
}

export const percent = (share: number | null, digits = 0) => measure(share === null ? null : 100 * share, "%", digits);
export const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const placeText = ([x, y]: readonly [number, number, ...number[]]) => `${x.toFixed(1)}, ${y.toFixed(1)} m`;
export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** Long names lose their middle, since recorders' file names differ at the end. */
export function shortened(name: string, most = 18): string {
  const letters = [...name];
  const half = Math.floor(most / 2);
  return letters.length <= most ? name : `${letters.slice(0, half).join("")}…${letters.slice(1 - half).join("")}`;
}
