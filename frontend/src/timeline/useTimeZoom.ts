import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity } from "d3-zoom";
import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { panTime, show, shown, totalS } from "./window";

const isSideways = (event: WheelEvent) => event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);

/** The wheel and a pinch zoom. A finger, a sideways scroll or Shift with a drag pans. The scale is pixels a second. */
export function useTimeZoom(ref: RefObject<HTMLDivElement | null>, width: number) {
  useLayoutEffect(() => {
    if (!ref.current || !width) return;
    const element = select(ref.current);
    const behaviour = zoom<HTMLDivElement, unknown>()
      .filter((event) => {
        if (event.type === "wheel") return !isSideways(event);
        return event.type === "touchstart" ? !event.target.closest(".ruler") : event.shiftKey;
      })
      .on("zoom", ({ sourceEvent, transform }: D3ZoomEvent<HTMLDivElement, unknown>) => {
        if (sourceEvent && !isFollowing) show([transform.invertX(0), transform.invertX(width)]);
      });
    let isFollowing = false;
    element
      .call(behaviour)
      .on("dblclick.zoom", null)
      .on("wheel.pan", (event: WheelEvent) => {
        event.preventDefault();
        if (isSideways(event)) panTime((event.deltaX || event.deltaY) / width);
      });
    return shown.subscribe(([start, stop]) => {
      behaviour.scaleExtent([width / totalS.value, width]);
      isFollowing = true;
      behaviour.transform(element, zoomIdentity.scale(width / (stop - start)).translate(-start, 0));
      isFollowing = false;
    });
  }, [width]);
}
