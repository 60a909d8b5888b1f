import { formatMicros } from '../format.js';

const CENT = 10_000;
const small = new Intl.NumberFormat('en', {
  style: 'currency',
  currency: 'USD',
  maximumSignificantDigits: 2,
});

/** A single run often costs less than a cent. */
export function formatCost(micros: number): string {
  return micros > 0 && micros < CENT ? small.format(micros / 1e6) : formatMicros(micros);
}
