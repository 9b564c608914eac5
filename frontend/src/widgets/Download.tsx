import { Download as DownloadIcon } from "lucide-preact";
import { address } from "../api/http";

interface Props {
  path: string;
  query?: Record<string, string | number>;
  label: string;
  text?: string;
}

/** A plain link, so that the browser streams even an hour's track to disk. */
export function Download({ path, query, label, text }: Props) {
  return (
    <a
      class={`button ${text ? "" : "square quiet"}`}
      href={address(`download/${path}`, query)}
      download
      aria-label={label}
      title={label}
    >
      <DownloadIcon size={16} aria-hidden />
      {text}
    </a>
  );
}
