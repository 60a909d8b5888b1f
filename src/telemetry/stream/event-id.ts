import { crc32 } from 'node:zlib';
import type { LogKey } from '../logs/log-reader.js';

/** Recognises a row later on. Its rowid alone cannot: SQLite reuses those of the newest rows. */
export interface Fingerprint {
  rowid: number;
  idChecksum: number;
}

/** What an event id holds: enough to find the client's place again even if its row is gone. */
export interface Bookmark {
  era: number;
  row: Fingerprint & { timestamp: number };
  /** The log's first row at the time. If that is gone as well, the log was cleared. */
  oldest: Fingerprint;
}

const RADIX = 36;
const EVENT_ID = /^-?[0-9a-z]{1,11}(:-?[0-9a-z]{1,11}){5}$/;

export function fingerprint({ rowid, id, timestamp }: LogKey): Bookmark['row'] {
  return { rowid, idChecksum: crc32(id), timestamp };
}

export function toEventId({ era, row, oldest }: Bookmark): string {
  return [era, row.rowid, row.idChecksum, row.timestamp, oldest.rowid, oldest.idChecksum]
    .map((part) => (Math.trunc(part) || 0).toString(RADIX))
    .join(':');
}

/** Undefined for text that is no id of ours. */
export function parseEventId(text = ''): Bookmark | undefined {
  if (!EVENT_ID.test(text)) return undefined;
  const parts = text.split(':');
  const part = (index: number) => parseInt(parts[index] ?? '', RADIX);
  return {
    era: part(0),
    row: { rowid: part(1), idChecksum: part(2), timestamp: part(3) },
    oldest: { rowid: part(4), idChecksum: part(5) },
  };
}
