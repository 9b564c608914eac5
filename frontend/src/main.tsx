import { effect } from "@preact/signals";
import { render } from "preact";
import { stayConnected } from "./api/socket";
import { mutedIds, soloIds } from "./audio/mix";
import { pause, runPlayer } from "./audio/player";
import { App } from "./frame/App";
import { recordingStatus, title } from "./frame/Header";
import { bindShortcuts } from "./frame/shortcuts";
import { draft } from "./model/layout";
import { timelineKey } from "./model/session";
import { followTheme } from "./model/theme";
import { resetTime } from "./model/time";
import { isTabHidden } from "./model/view";
import { resetWindow } from "./timeline/window";

timelineKey.subscribe(() => {
  pause();
  resetTime();
  resetWindow();
  soloIds.value = new Set();
  mutedIds.value = new Set();
});

// The tab's title says so too, for when another tab is in front.
effect(() => {
  const mark = recordingStatus.value.tone === "on" && "● Recording";
  document.title = [mark, title.value, "roomears"].filter(Boolean).join(" · ");
});

document.addEventListener("visibilitychange", () => (isTabHidden.value = document.hidden));
window.addEventListener("beforeunload", (event) => draft.value && event.preventDefault());

followTheme();
stayConnected();
runPlayer();
bindShortcuts();
render(<App />, document.getElementById("page") as HTMLElement);
