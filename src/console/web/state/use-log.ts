import { useEffect, useState } from 'preact/hooks';
import { followLog } from '../api/follow-log.js';
import type { LogRow } from '../api/types.js';

export const KEPT_ROWS = 500;
const DRAW_EVERY_MS = 200;

interface Received {
  /** Newest first. */
  rows: LogRow[];
  /** With those that are no longer kept. */
  count: number;
  /** Undefined until the server has answered. */
  trouble?: string | null;
}

export interface LiveLog extends Omit<Received, 'count'> {
  paused: boolean;
  /** How many rows have come since it was paused. */
  unseen: number;
  togglePause: () => void;
  /** How many rows came and went during the last pause. */
  missed: number;
}

/** The end of the log. However fast rows come, it changes only a few times a second. */
export function useLog(eventType: string, taskId: string): LiveLog {
  const [received, setReceived] = useState<Received>({ rows: [], count: 0 });
  const [resets, setResets] = useState(0);
  const [frozen, setFrozen] = useState<Received>();
  const [missed, setMissed] = useState(0);

  // The server applies the filters, so a paused view would not answer to them.
  useEffect(() => setFrozen(undefined), [eventType, taskId]);

  useEffect(() => {
    const rows: LogRow[] = [];
    let count = 0;
    let trouble: Received['trouble'];
    let timer: number | undefined;
    const drawSoon = () => {
      timer ??= window.setTimeout(() => {
        timer = undefined;
        setReceived({ rows: [...rows].reverse(), count, trouble });
      }, DRAW_EVERY_MS);
    };
    setMissed(0);
    const stop = followLog(
      { eventType, taskId, tail: KEPT_ROWS },
      {
        onRow(row) {
          count++;
          if (rows.push(row) > KEPT_ROWS) rows.shift();
          drawSoon();
        },
        // Starts over, from the log as it is now.
        onReset: () => setResets((earlier) => earlier + 1),
        onTrouble(message) {
          trouble = message;
          drawSoon();
        },
      },
    );
    return () => {
      stop();
      clearTimeout(timer);
    };
  }, [eventType, taskId, resets]);

  const unseen = frozen ? Math.max(0, received.count - frozen.count) : 0;
  const togglePause = () => {
    setMissed(Math.max(0, unseen - KEPT_ROWS));
    setFrozen(frozen ? undefined : received);
  };
  const { rows } = frozen ?? received;
  return {
    rows,
    trouble: received.trouble,
    paused: frozen !== undefined,
    unseen,
    togglePause,
    missed,
  };
}
