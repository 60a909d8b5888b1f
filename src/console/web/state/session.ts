import { Store } from './store.js';

const KEY = 'relay-ops.token';

interface Session {
  /** It lasts as long as the tab. */
  token: string | null;
  /** Set while the server waits for a token. */
  locked?: { refused: boolean };
}

export const session = new Store<Session>({ token: sessionStorage.getItem(KEY) });

export function unlock(token: string): void {
  sessionStorage.setItem(KEY, token);
  session.value = { token };
}

export function lock(refused: boolean): void {
  sessionStorage.removeItem(KEY);
  session.value = { token: null, locked: { refused } };
}
