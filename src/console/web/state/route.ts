import { Store } from './store.js';

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    // Typed by hand, with a bare percent sign.
    return segment;
  }
}

const segments = () => location.hash.split('/').slice(1).map(decode);

/** The segments after `#/`. In the hash, a deep link loads before the token is known. */
export const route = new Store(segments());

addEventListener('hashchange', () => (route.value = segments()));
