import { formatDateTime, formatRelative } from '../format.js';
import { Store, useStore } from '../state/store.js';

const TICK_MS = 20_000;

const ticks = new Store(0);
setInterval(() => ticks.value++, TICK_MS);

export function RelativeTime({ at }: { at: string }) {
  useStore(ticks);
  return (
    <time dateTime={at} title={formatDateTime(at)}>
      {formatRelative(at)}
    </time>
  );
}
