// From metres to pixels, with the user's zoom and pan.
import { type ScaleLinear, scaleLinear } from "d3-scale";
import { select } from "d3-selection";
import { zoom, zoomIdentity } from "d3-zoom";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Bounds } from "../model/layout";
import { useSize } from "../widgets/useSize";

export interface Projection {
  x: ScaleLinear<number, number>;
  y: ScaleLinear<number, number>;
  pixelsPerM: number;
  width: number;
  height: number;
}

const MARGIN = { left: 38, right: 18, top: 14, bottom: 30 };

function fit(bounds: Bounds, width: number, height: number) {
  const [across, along] = [bounds.x[1] - bounds.x[0], bounds.y[1] - bounds.y[0]];
  const [free, tall] = [width - MARGIN.left - MARGIN.right, height - MARGIN.top - MARGIN.bottom];
  const pixelsPerM = Math.max(Math.min(free / across, tall / along), 0.1);
  const left = MARGIN.left + (free - across * pixelsPerM) / 2;
  const top = MARGIN.top + (tall - along * pixelsPerM) / 2;
  return {
    x: scaleLinear(bounds.x, [left, left + across * pixelsPerM]),
    y: scaleLinear(bounds.y, [top + along * pixelsPerM, top]),
    pixelsPerM,
  };
}

/** One finger scrolls the page until the plan has been zoomed; and what can be dragged or clicked keeps its pointer. */
function startsGesture(this: HTMLDivElement & { __zoom?: { k: number } }, event: MouseEvent | TouchEvent) {
  if (event.type === "wheel") return true;
  if ((event.target as Element).closest("[tabindex]") !== this) return false;
  return "touches" in event ? event.touches.length > 1 || this.__zoom?.k !== 1 : event.button === 0;
}

export function useProjection(bounds: Bounds) {
  const [ref, { width, height }] = useSize<HTMLDivElement>();
  const [transform, setTransform] = useState(zoomIdentity);
  const behaviour = useMemo(
    () =>
      zoom<HTMLDivElement, unknown>()
        .scaleExtent([0.5, 16])
        .filter(startsGesture)
        .on("zoom", (event) => setTransform(event.transform)),
    [],
  );
  const element = () => select(ref.current as HTMLDivElement);
  useLayoutEffect(() => void element().call(behaviour).on("dblclick.zoom", null), []);

  const base = fit(bounds, width, height);
  const projection: Projection = {
    x: transform.rescaleX(base.x),
    y: transform.rescaleY(base.y),
    pixelsPerM: base.pixelsPerM * transform.k,
    width,
    height,
  };
  return {
    ref,
    projection,
    zoomBy: (factor: number) => behaviour.scaleBy(element(), factor),
    panBy: (right: number, down: number) => behaviour.translateBy(element(), -right / transform.k, -down / transform.k),
    reset: () => behaviour.transform(element(), zoomIdentity),
  };
}
