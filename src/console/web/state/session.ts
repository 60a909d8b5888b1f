import { Store } from './store.js';

const [TOKEN_KEY, LOCKS_KEY] = ['relay-ops.token', 'relay-ops.locks'];

interface Session {
  /** It lasts as long as the tab. */
  token: string | null;
  /** Set while the server waits for a token. */
  locked?: { refused: boolean };
}

/**
 * The back/forward cache keeps a page alive, and in Chromium also its own view of the session
 * storage. So presses of Lock are counted in the local storage, which all pages share, and a token
 * holds only while that count is what it was when the token was entered.
 */
const locksIn = (storage: Storage) => Number(storage.getItem(LOCKS_KEY));

function storedToken(): string | null {
  return locksIn(sessionStorage) === locksIn(localStorage)
    ? sessionStorage.getItem(TOKEN_KEY)
    : null;
}

export const session = new Store<Session>({ token: storedToken() });

export function unlock(token: string): void {
  sessionStorage.setItem(TOKEN_KEY, token);
  sessionStorage.setItem(LOCKS_KEY, String(locksIn(localStorage)));
  session.value = { token };
}

export function askForToken(refused: boolean): void {
  sessionStorage.removeItem(TOKEN_KEY);
  session.value = { token: null, locked: { refused } };
}

/** Locks every page of this console in this browser. */
export function lock(): void {
  localStorage.setItem(LOCKS_KEY, String(locksIn(localStorage) + 1));
  askForToken(false);
}

/** Locks this page if another has been locked. */
export function currentToken(): string | null {
  if (session.value.token !== null && storedToken() === null) askForToken(false);
  return session.value.token;
}

addEventListener('pageshow', currentToken);
addEventListener('storage', currentToken);
