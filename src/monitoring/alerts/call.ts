import { unescape } from 'node:querystring';
import { codeOf, messageOf } from '../../engine/errors.js';

export interface Message {
  headers: Record<string, string>;
  body: string;
}

const TIMEOUT_SECONDS = 10;
const MAX_REDIRECTS = 5;
const MOVED = [301, 302, 307, 308];
/** The message was taken, and its result is elsewhere. */
const SEE_OTHER = 303;

/**
 * POSTs `message`, or GETs without one. Addresses often hold a secret, so no error names them.
 * The timer is our own, since one from `AbortSignal.timeout` can be collected before it fires.
 */
export async function call(address: string, message?: Message, stop?: AbortSignal): Promise<void> {
  const deadline = new AbortController();
  const abort = () => deadline.abort(new Error(`no answer within ${TIMEOUT_SECONDS} seconds`));
  const timer = setTimeout(abort, TIMEOUT_SECONDS * 1000);
  stop?.addEventListener('abort', abort);
  try {
    await follow(new URL(address), message, deadline.signal);
  } catch (error) {
    const { cause } = error as Error;
    throw new Error(codeOf(cause) ?? messageOf(cause ?? error));
  } finally {
    clearTimeout(timer);
    stop?.removeEventListener('abort', abort);
  }
}

/** Follows redirects itself, because `fetch` turns a redirected POST into a GET without its body. */
async function follow(
  first: URL,
  message: Message | undefined,
  signal: AbortSignal,
): Promise<void> {
  const credentials = takeCredentials(first);
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await fetch(url, {
      method: message ? 'POST' : 'GET',
      body: message?.body,
      headers: { ...message?.headers, ...(url.host === first.host && credentials) },
      redirect: 'manual',
      signal,
    });
    await response.body?.cancel();
    if (response.ok || response.status === SEE_OTHER) return;
    const location = response.headers.get('Location');
    if (!location || !MOVED.includes(response.status)) throw new Error(`HTTP ${response.status}`);
    const next = new URL(location, url);
    if (next.protocol !== url.protocol && next.protocol !== 'https:')
      throw new Error('it redirects to an address that is not https');
    takeCredentials(next);
    url = next;
  }
  throw new Error(`more than ${MAX_REDIRECTS} redirects`);
}

/** `fetch` refuses an address with credentials in it. */
function takeCredentials(url: URL): Record<string, string> {
  if (!url.username && !url.password) return {};
  const credentials = unescape(`${url.username}:${url.password}`);
  url.username = url.password = '';
  return { Authorization: `Basic ${Buffer.from(credentials).toString('base64')}` };
}
