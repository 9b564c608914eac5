import type { LucideIcon } from "lucide-preact";
import { useId } from "preact/hooks";

interface ButtonProps {
  label: string;
  /** The words on the button, if it shows any. */
  text?: string;
  icon?: LucideIcon;
  onClick: () => void;
  pressed?: boolean;
  disabled?: boolean;
  kind?: "primary" | "danger" | "quiet";
}

export function Button({ label, text, icon: Icon, onClick, pressed, disabled, kind }: ButtonProps) {
  return (
    <button
      type="button"
      class={`button ${kind ?? ""} ${text ? "" : "square"}`}
      aria-label={label === text ? undefined : label}
      title={label === text ? undefined : label}
      aria-pressed={pressed}
      disabled={disabled}
      onClick={onClick}
    >
      {Icon && <Icon size={16} aria-hidden />}
      {text}
    </button>
  );
}

export const TextButton = (props: Omit<ButtonProps, "text">) => <Button {...props} text={props.label} />;

interface ChoiceProps<T> {
  label: string;
  value: T;
  options: { value: T; label: string; disabled?: boolean }[];
  onChange: (value: T) => void;
}

/** Radio buttons that look like one switch. */
export function Choice<T extends string>({ label, value, options, onChange }: ChoiceProps<T>) {
  const name = useId();
  return (
    <div class="choice" role="radiogroup" aria-label={label}>
      {options.map((option) => (
        <label key={option.value}>
          <input
            type="radio"
            name={name}
            checked={option.value === value}
            disabled={option.disabled}
            onChange={() => onChange(option.value)}
          />
          <span>{option.label}</span>
        </label>
      ))}
    </div>
  );
}
