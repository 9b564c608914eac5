import { useState } from "preact/hooks";
import { clamp } from "../model/basics";

interface Numeric {
  label: string;
  /** For a screen reader, where `label` is clear only from what is round it. */
  fullLabel?: string;
  min: number;
  max: number;
  step: number;
  onChange: (value: number) => void;
}

export function Slider(props: Numeric & { value: number; text: string; disabled?: boolean }) {
  const { label, fullLabel, text, onChange, ...range } = props;
  return (
    <label class="slider">
      <span>{label}</span>
      <input
        type="range"
        {...range}
        aria-label={fullLabel ?? label}
        aria-valuetext={text}
        onInput={(event) => onChange(event.currentTarget.valueAsNumber)}
      />
      <span class="figure" aria-hidden>
        {text}
      </span>
    </label>
  );
}

/** What is being typed is left alone, though the page is drawn again meanwhile. It counts on Enter or on leaving. */
export function NumberField({ label, fullLabel, value, onChange, ...range }: Numeric & { value: number | null }) {
  const [typed, setTyped] = useState<string | null>(null);
  return (
    <label class="number">
      <span>{label}</span>
      <input
        type="number"
        {...range}
        aria-label={fullLabel ?? label}
        value={typed ?? (value === null ? "" : String(Number(value.toFixed(3))))}
        onInput={(event) => setTyped(event.currentTarget.value)}
        onChange={({ currentTarget: { valueAsNumber } }) => {
          if (Number.isFinite(valueAsNumber)) onChange(clamp(valueAsNumber, range.min, range.max));
          setTyped(null);
        }}
      />
    </label>
  );
}

interface CheckProps {
  label: string;
  fullLabel?: string;
  checked: boolean;
  disabled?: boolean;
  onChange: (checked: boolean) => void;
}

export function Check({ label, fullLabel, onChange, ...box }: CheckProps) {
  return (
    <label class="check">
      <input
        type="checkbox"
        {...box}
        aria-label={fullLabel}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      <span>{label}</span>
    </label>
  );
}
