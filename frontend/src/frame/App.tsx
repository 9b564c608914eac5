import { computed } from "@preact/signals";
import { X } from "lucide-preact";
import { MOST_TABS } from "../generated/constants";
import { connection, hasEnded, isTurnedAway, phase, state, steady } from "../model/session";
import { dismiss, toast } from "../model/toast";
import { showsHelp } from "../model/view";
import { Panel } from "../panels/Panel";
import { Stage } from "../stage/Stage";
import { Timeline } from "../timeline/Timeline";
import { Button } from "../widgets/buttons";
import { Blank, Note } from "../widgets/pieces";
import { Header } from "./Header";
import { Help } from "./Help";

const hasState = computed(() => state.value !== null);

const banner = steady(() => {
  const message = state.value?.message;
  if (connection.value === "refused") {
    return {
      warns: true,
      text: "The token in this address was refused. Open the address that roomears printed when it last started.",
    };
  }
  if (hasEnded.value) return { warns: false, text: message || "The run has ended." };
  if (isTurnedAway.value) {
    return {
      warns: true,
      text: `roomears answers, but this tab cannot join. It takes ${MOST_TABS} tabs, so close one. A proxy must pass WebSockets.`,
    };
  }
  if (connection.value === "lost") {
    const stale = hasState.value ? " This is the last picture that came." : "";
    return { warns: true, text: `Disconnected from roomears. Trying again…${stale}` };
  }
  const isResult = phase.value === "finished" || phase.value === "unfinished";
  return isResult && message ? { warns: phase.value === "unfinished", text: message } : null;
});

export function App() {
  return (
    <div class={`app ${connection.value}`}>
      <Header />
      <div class="banner" role="alert">
        {banner.value && <Note warns={banner.value.warns}>{banner.value.text}</Note>}
      </div>
      {hasState.value ? (
        <>
          <Stage />
          <Timeline />
          <Panel />
        </>
      ) : (
        <Blank title={connection.value === "connecting" ? "Connecting to roomears…" : "Not connected"} />
      )}
      <Toast />
      {showsHelp.value && <Help />}
    </div>
  );
}

function Toast() {
  return (
    <div class="toast-place" role="status">
      {toast.value && (
        <div class="toast">
          <Note warns={toast.value.isError}>{toast.value.text}</Note>
          <Button label="Dismiss" icon={X} kind="quiet" onClick={dismiss} />
        </div>
      )}
    </div>
  );
}
