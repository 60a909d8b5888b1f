export const SHARE_RULE = 'true, false or a percentage such as 10%';
export const RATE_RULE = 'at least 1kB a second, with its unit, such as 500kB, 2MiB/s or 20Mbit';

const PREFIXES = ['', 'k', 'm', 'g'];
const SLOWEST_RATE = 1000;
/** Below this a bare number is ambiguous, since other tools take it for KiB. */
const SLOWEST_BARE_RATE = 50_000;

/** Returns a share from 0 to 1, or undefined if `value` does not keep to `SHARE_RULE`. */
export function parseShare(value: unknown): number | undefined {
  if (typeof value !== 'boolean' && typeof value !== 'string') return undefined;
  const text = String(value).trim().toLowerCase();
  if (text === 'true' || text === 'false') return Number(text === 'true');
  const percent = Number(/^(\d+(?:\.\d+)?) ?%$/.exec(text)?.[1]);
  return percent <= 100 ? percent / 100 : undefined;
}

/** Returns bytes a second, or undefined if `text` does not keep to `RATE_RULE`. */
export function parseRate(text: string): number | undefined {
  const match = /^(\d+(?:\.\d+)?) ?([kmg]?)(i?)(bits?|bps|b|)(?:\/s(?:ec)?)?$/i.exec(text.trim());
  const [, amount, prefix = '', binary, unit = ''] = match ?? [];
  // "MBps" is bytes, and "Mbps" is bits.
  const bits = /^bit/i.test(unit) || unit === 'bps';
  const scale = (binary ? 1024 : 1000) ** PREFIXES.indexOf(prefix.toLowerCase());
  const rate = (Number(amount) * scale) / (bits ? 8 : 1);
  return rate >= (prefix || unit ? SLOWEST_RATE : SLOWEST_BARE_RATE) ? rate : undefined;
}

/** The time between two scheduled checks, and that in which the checks are to read everything once. */
export interface ReadingTurn {
  from: number;
  to: number;
  periodMs: number;
}

/**
 * An object's id, which is a hash, gives it one instant in each period, and the first check after that
 * instant reads it. So the download is the vault's size a period, however often it is checked, however
 * large its objects are, and whichever come and go.
 */
export function isReadIn({ from, to, periodMs }: ReadingTurn, id: string): boolean {
  const instant = (parseInt(id.slice(0, 8), 16) / 2 ** 32) * periodMs;
  return Math.floor((to - instant) / periodMs) > Math.floor((from - instant) / periodMs);
}
