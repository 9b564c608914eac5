// The link to the server. It comes back by itself, and keeps one wish in flight: the latest wins.
import { batch, effect, untracked } from "@preact/signals";
import type { Failure, MapsReply, State, Turns, Words } from "../generated/contract";
import { connection, isLive, isTurnedAway, maps, mapsFailure, part, phase, state } from "../model/session";
import { takeWords } from "../model/transcript";
import { takeTurns } from "../model/turns";
import { wish } from "../model/wish";
import { address } from "./http";

const RETRY_MS = { first: 250, longest: 2000 };
const ANSWER_MS = 2000;
/** A running network reports many times a second, so this much quiet is a dead link, as when a tunnel hangs. */
const QUIET_MS = 8000;

class Link {
  private socket?: WebSocket;
  private retryMs = RETRY_MS.first;
  private failures = 0;
  private retry?: number;
  private watchdog?: number;
  private patience?: number;
  private sent = { id: 0, text: "", isAnswered: true };

  constructor(private readonly url: string) {}

  open() {
    const socket = new WebSocket(this.url.replace(/^http/, "ws"));
    this.socket = socket;
    this.sent = { ...this.sent, text: "", isAnswered: true };
    socket.onopen = () => this.sendWish();
    socket.onmessage = (event) => batch(() => this.take(JSON.parse(event.data)));
    socket.onclose = () => this.lose();
  }

  close() {
    for (const timer of [this.retry, this.watchdog, this.patience]) clearTimeout(timer);
    if (this.socket) Object.assign(this.socket, { onopen: null, onmessage: null, onclose: null }).close();
  }

  sendWish() {
    const wanted = wish.value;
    const text = JSON.stringify(wanted);
    if (this.socket?.readyState !== WebSocket.OPEN || !this.sent.isAnswered || text === this.sent.text) return;
    this.sent = { id: this.sent.id + 1, text, isAnswered: wanted.paused === true };
    this.socket.send(JSON.stringify({ ...wanted, id: this.sent.id }));
    clearTimeout(this.patience);
    this.patience = setTimeout(() => this.answered(), ANSWER_MS);
  }

  private answered() {
    this.sent.isAnswered = true;
    this.sendWish();
  }

  private take(message: State | Turns | Words | MapsReply | Failure) {
    if (message.type === "state") {
      state.value = message;
      connection.value = "open";
      this.retryMs = RETRY_MS.first;
      this.failures = 0;
      isTurnedAway.value = false;
    } else if (message.type === "turns") {
      takeTurns(message);
    } else if (message.type === "words") {
      takeWords(message);
    } else {
      if (message.type === "maps") maps.value = message;
      mapsFailure.value = message.type === "failure" ? message.error : "";
      if ((message.id ?? this.sent.id) === this.sent.id) this.answered();
    }
    clearTimeout(this.watchdog);
    if (isLive.value && phase.value === "running") this.watchdog = setTimeout(() => this.lose(), QUIET_MS);
  }

  /** A WebSocket does not say why it was refused, so a plain request asks. */
  private lose() {
    this.close();
    if (connection.value !== "refused") connection.value = "lost";
    this.retry = setTimeout(async () => {
      const asked = this.retry;
      const response = await fetch(address("state")).catch(() => null);
      if (asked !== this.retry || this.url !== address("socket")) return;
      this.retryMs = Math.min(2 * this.retryMs, RETRY_MS.longest);
      isTurnedAway.value = response?.ok === true && this.failures > 2;
      this.failures = response?.ok ? this.failures + 1 : 0;
      if (response?.ok) this.open();
      else if (response && [401, 403].includes(response.status)) connection.value = "refused";
      else if (response?.status === 404 && part.value !== null) part.value = null;
      else this.lose();
    }, this.retryMs);
  }
}

/** Choosing another part of the recording makes a new link. */
export function stayConnected() {
  effect(() => {
    const link = new Link(address("socket"));
    link.open();
    const stopWishing = untracked(() => effect(() => link.sendWish()));
    return () => {
      stopWishing();
      link.close();
    };
  });
}
