/** Follows the pointer that has just gone down on an element, until it is let go. */
export function drag(down: PointerEvent, move: (event: PointerEvent) => void, end?: (event: PointerEvent) => void) {
  if (down.button !== 0) return;
  const element = down.currentTarget as HTMLElement;
  const over = new AbortController();
  const finish = (event: PointerEvent) => {
    over.abort();
    end?.(event);
  };
  element.setPointerCapture(down.pointerId);
  element.addEventListener("pointermove", move, { signal: over.signal });
  element.addEventListener("pointerup", finish, { signal: over.signal });
  element.addEventListener("pointercancel", finish, { signal: over.signal });
}

/** A handler for an element's own keys. They go no further, so the page's shortcuts do not fire too. */
export const onKeys = (actions: Record<string, (event: KeyboardEvent) => void>) => (event: KeyboardEvent) => {
  const action = actions[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  event.stopPropagation();
  action(event);
};
