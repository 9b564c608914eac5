import { X } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { showsHelp } from "../model/view";
import { Button } from "../widgets/buttons";
import { SHORTCUTS } from "./shortcuts";

export function Help() {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} class="help" aria-label="Keyboard" onClose={() => (showsHelp.value = false)}>
      <div class="spread">
        <h2>Keyboard</h2>
        <Button label="Close" icon={X} kind="quiet" onClick={() => dialog.current?.close()} />
      </div>
      <dl>
        {SHORTCUTS.map(({ keys, meaning }) => (
          <div key={meaning}>
            <dt>
              {keys.map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{meaning}</dd>
          </div>
        ))}
      </dl>
      <p class="hint">Tab reaches every control. In the timeline, scroll to zoom, and drag with Shift to pan.</p>
    </dialog>
  );
}
