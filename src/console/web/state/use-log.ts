import { useEffect, useState } from 'preact/hooks';
import { followLog } from '../api/follow-log.js';
import type { LogRow } from '../api/types.js';

export const KEPT_ROWS = 500;
const DRAW_EVERY_MS = 200;

interface Log {
  /** Newest first. */
  rows: LogRow[];
  /** Undefined until the server has answered. */
  trouble?: string | null;
}

/** The end of the log. However fast rows come, it changes only a few times a second. */
export function useLog(eventType: string, taskId: string): Log {
  const [log, setLog] = useState<Log>({ rows: [] });

  useEffect(() => {
    // By id, since the stream may start over after a restore.
    const rows = new Map<string, LogRow>();
    let trouble: Log['trouble'];
    let timer: number | undefined;
    const drawSoon = () => {
      timer ??= window.setTimeout(() => {
        timer = undefined;
        setLog({ rows: [...rows.values()].reverse(), trouble });
      }, DRAW_EVERY_MS);
    };
    const stop = followLog(
      { eventType, taskId, tail: KEPT_ROWS },
      {
        onRow(row) {
          rows.set(row.id, row);
          const [oldest = ''] = rows.keys();
          if (rows.size > KEPT_ROWS) rows.delete(oldest);
          drawSoon();
        },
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
  }, [eventType, taskId]);

  return log;
}
