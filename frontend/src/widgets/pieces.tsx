import { Info, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { coloursOf } from "../model/talkers";

export function Section(props: { title: string; aside?: ComponentChildren; children: ComponentChildren }) {
  return (
    <section class="section">
      <div class="spread">
        <h2>{props.title}</h2>
        {props.aside}
      </div>
      {props.children}
    </section>
  );
}

export function Note({ warns, children }: { warns?: boolean; children: ComponentChildren }) {
  const Icon = warns ? TriangleAlert : Info;
  return (
    <p class={`note ${warns ? "warns" : ""}`}>
      <Icon size={15} aria-hidden />
      <span>{children}</span>
    </p>
  );
}

export function Facts({ facts }: { facts: Record<string, string> }) {
  return (
    <dl class="facts">
      {Object.entries(facts).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Badge({ id }: { id: number }) {
  return (
    <span class="badge" style={coloursOf(id)} aria-hidden>
      {id}
    </span>
  );
}

/** The same, in a drawing. */
export function Disc({ id, radius }: { id: number; radius: number }) {
  return (
    <>
      <circle class="disc" r={radius} />
      <text class="disc-number" font-size={radius * (id > 9 ? 1 : 1.2)}>
        {id}
      </text>
    </>
  );
}

export function Blank({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="blank" role="status">
      <h2>{title}</h2>
      {children}
    </div>
  );
}
