import { randomUUID } from 'node:crypto';

/**
 * This makes UUIDs of version 7, which start with the time. They go to the end of the index of ids,
 * where random ones would each change another of its pages, to be flushed and backed up.
 */
export function rowIds(now = Date.now()): () => string {
  const prefix = prefixOf(now);
  return () => prefix + randomUUID().slice(prefix.length);
}

/** This makes such a UUID from 16 hex digits in place of random ones, so the same row gets the same id. */
export function stableRowId(time: number, hex: string): string {
  return `${prefixOf(time)}${hex.slice(0, 3)}-800${hex.slice(3, 4)}-${hex.slice(4)}`;
}

function prefixOf(time: number): string {
  const digits = time.toString(16).padStart(12, '0');
  return `${digits.slice(0, 8)}-${digits.slice(8)}-7`;
}
