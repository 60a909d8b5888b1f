import { Store } from './store.js';

const segments = () => location.hash.split('/').slice(1);

/** The segments after `#/`. In the hash, a deep link loads before the token is known. */
export const route = new Store(segments());

addEventListener('hashchange', () => (route.value = segments()));
