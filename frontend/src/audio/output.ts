// The Web Audio graph. It runs at the tracks' own rate, so that pieces join without a click.
export const RATE = 16000;
const FADE_S = 0.008;

export class Output {
  readonly context = new AudioContext({ sampleRate: RATE });
  private readonly volume = new GainNode(this.context);
  private voice?: GainNode;

  constructor() {
    const limiter = new DynamicsCompressorNode(this.context, { threshold: -3, knee: 0, ratio: 20 });
    this.volume.connect(limiter).connect(this.context.destination);
  }

  setVolume(decibels: number) {
    this.volume.gain.setTargetAtTime(10 ** (decibels / 20), this.context.currentTime, FADE_S);
  }

  /** Fades out all that has been queued. */
  hush() {
    const voice = this.voice;
    this.voice = undefined;
    voice?.gain.setTargetAtTime(0, this.context.currentTime, FADE_S);
    setTimeout(() => voice?.disconnect(), 200);
  }

  /** Whatever is already late is skipped, so that the rest stays in time. */
  queue(samples: Float32Array<ArrayBuffer>, atS: number) {
    if (!this.voice) {
      this.voice = new GainNode(this.context, { gain: 0 });
      this.voice.gain.setTargetAtTime(1, this.context.currentTime, FADE_S);
      this.voice.connect(this.volume);
    }
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE });
    buffer.copyToChannel(samples, 0);
    const piece = new AudioBufferSourceNode(this.context, { buffer });
    const lateS = Math.max(this.context.currentTime - atS, 0);
    piece.connect(this.voice);
    piece.start(atS + lateS, lateS);
  }
}
