import cronstrue from 'cronstrue';
import { parseDuration } from './duration.js';

// The console bundles this file, so it imports nothing of Node's.

/** What an interval means: `1M` gives `every 1 minute`. Undefined for text that is no interval. */
export function intervalInWords(text: string): string | undefined {
  const duration = parseDuration(text);
  if (duration) return `every ${duration.words}`;
  if (text.trim().split(/\s+/).length !== 5) return undefined;
  try {
    const words = cronstrue.toString(text, {
      use24HourTimeFormat: true,
      verbose: false,
      logicalAndDayFields: false,
    });
    return words.charAt(0).toLowerCase() + words.slice(1);
  } catch {
    return undefined;
  }
}
