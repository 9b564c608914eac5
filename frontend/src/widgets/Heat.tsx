// Draws a raster in perceptually even colours. The lowest level is see-through, and higher ones stand further from the background.
import { range } from "d3-array";
import { rgb } from "d3-color";
import { interpolateInferno, interpolateMagma } from "d3-scale-chromatic";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Raster } from "../generated/contract";
import { isDark } from "../model/theme";

export function bytesOf(raster: Raster) {
  const text = atob(raster.data);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}

function heatColour(level: number, dark: boolean) {
  const colour = rgb(
    dark ? interpolateInferno(0.1 + 0.9 * level ** 0.75) : interpolateMagma(0.97 - 0.72 * level ** 0.9),
  );
  return colour.copy({ opacity: Math.min(1, level / 0.22) ** (dark ? 0.7 : 0.8) });
}

function palette(dark: boolean) {
  const colours = range(256).map((byte) => heatColour(byte / 255, dark));
  return new Uint32Array(
    Uint8ClampedArray.from(colours.flatMap(({ r, g, b, opacity }) => [r, g, b, 255 * opacity])).buffer,
  );
}

const PALETTES = { dark: palette(true), light: palette(false) };

export const heatGradient = (dark: boolean) =>
  `linear-gradient(to right, ${range(17).map((step) => heatColour(step / 16, dark).formatRgb())})`;

const grey = document.createElement("canvas");

/** The levels are enlarged before they are coloured, so that the colours between cells are on the scale too. */
function paint(canvas: HTMLCanvasElement, raster: Raster, enlarge: number, colours: Uint32Array) {
  const levels = new ImageData(raster.width, raster.height);
  new Uint32Array(levels.data.buffer).set(new Uint32Array(bytesOf(raster)).map((byte) => 0xff000000 | byte));
  Object.assign(grey, { width: raster.width, height: raster.height });
  grey.getContext("2d", { willReadFrequently: true })?.putImageData(levels, 0, 0);

  const [width, height] = [raster.width * enlarge, raster.height * enlarge];
  const context = Object.assign(canvas, { width, height }).getContext("2d", { willReadFrequently: true });
  if (!context) return;
  context.imageSmoothingQuality = "high";
  context.setTransform(1, 0, 0, -1, 0, height);
  context.drawImage(grey, 0, 0, width, height);
  const image = context.getImageData(0, 0, width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let index = 0; index < pixels.length; index++) pixels[index] = colours[(pixels[index] ?? 0) & 0xff] ?? 0;
  context.putImageData(image, 0, 0);
}

interface Props {
  raster: Raster;
  enlarge?: number;
  style?: Record<string, string>;
}

export function Heat({ raster, enlarge = 1, style }: Props) {
  const ref = useRef<HTMLCanvasElement>(null);
  const colours = isDark.value ? PALETTES.dark : PALETTES.light;
  useLayoutEffect(() => {
    if (ref.current && raster.data) paint(ref.current, raster, enlarge, colours);
  }, [raster.data, raster.width, enlarge, colours]);
  return <canvas ref={ref} class="heat" style={style} />;
}

export const boxAt = (left: number, top: number, width: number, height: number) => ({
  left: `${left}px`,
  top: `${top}px`,
  width: `${width}px`,
  height: `${height}px`,
});
