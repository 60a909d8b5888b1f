import { type IncomingMessage, request, type RequestOptions } from 'node:http';

import { basename } from 'node:path/posix';
import { unescape } from 'node:querystring';
import { codeOf, messageOf } from '../base/errors.js';
import { parseJson } from '../base/io/json-file.js';
import type { OutboundAgents } from '../base/outbound.js';

export interface Message {
  headers: Record<string, string>;
  body: string;
  /** It goes to a chat service, whose status alone does not say that it was posted. */
  isChat?: boolean;
}

/** An answer that another try would only repeat. */
export class Refusal extends Error {}

const TIMEOUT_SECONDS = 10;
const MAX_REDIRECTS = 5;
const MOVED = [301, 302, 307, 308];
/** The message was taken, and its result is elsewhere. */
const SEE_OTHER = 303;
const GONE = [401, 403, 404, 410];
const [MAX_ANSWER_BYTES, MAX_QUOTED_LENGTH] = [64 * 1024, 200];

/**
 * POSTs `message`, or GETs without one. Addresses often hold a secret, so no error names them.
 * The timer is our own, since one from `AbortSignal.timeout` can be collected before it fires.
 */
export async function call(address: string, message?: Message, stop?: AbortSignal): Promise<void> {
  // A process that only waits has no need of TLS and the proxies' libraries.
  const { connectionFaultOf, outboundAgents } = await import('../base/outbound.js');
  stop?.throwIfAborted();
  const deadline = new AbortController();
  const abort = () => deadline.abort(new Error(`no answer within ${TIMEOUT_SECONDS} seconds`));
  const timer = setTimeout(abort, TIMEOUT_SECONDS * 1000);
  stop?.addEventListener('abort', abort);
  try {
    await follow(new URL(address), message, await outboundAgents(), deadline.signal);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    if (deadline.signal.aborted) throw deadline.signal.reason;
    const fault = connectionFaultOf(error);
    if (fault?.isLasting) throw new Refusal(fault.message);
    throw new Error(fault?.message ?? codeOf(error) ?? messageOf(error));
  } finally {
    clearTimeout(timer);
    stop?.removeEventListener('abort', abort);
  }
}

/** A redirected POST stays a POST, with its body. */
async function follow(
  first: URL,
  message: Message | undefined,
  agents: OutboundAgents,
  signal: AbortSignal,
): Promise<void> {
  const credentials = takeCredentials(first);
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const headers = { ...message?.headers, ...(url.host === first.host && credentials) };
    const agent = url.protocol === 'https:' ? agents.httpsAgent : agents.httpAgent;
    const response = await send(url, message?.body, { headers, agent, signal });
    const { statusCode: status = 0 } = response;
    const isOk = status >= 200 && status < 300;
    if (isOk && message?.isChat) {
      assertPosted(await answerOf(response), url);
      return;
    }
    response.destroy();
    if (isOk || (status === SEE_OTHER && !message?.isChat)) return;
    if (GONE.includes(status)) throw new Refusal(`HTTP ${status}`);
    const { location } = response.headers;
    if (!location || !MOVED.includes(status)) throw new Error(`HTTP ${status}`);
    const next = new URL(location, url);
    // Slack sends an unknown webhook on to its front page, which answers 200. A server that has
    // only moved keeps the webhook's name.
    if (message?.isChat && basename(next.pathname) !== basename(url.pathname))
      throw new Refusal(`HTTP ${status}, a redirect that means the address is unknown`);
    if (next.protocol !== url.protocol && next.protocol !== 'https:')
      throw new Error('it redirects to an address that is not https');
    takeCredentials(next);
    url = next;
  }
  throw new Error(`more than ${MAX_REDIRECTS} redirects`);
}

/** It is the agent that speaks TLS. */
function send(
  url: URL,
  body: string | undefined,
  options: RequestOptions & Partial<Pick<Message, 'headers'>>,
) {
  const headers = {
    // Some services turn away a request that names no program.
    'User-Agent': 'relay-ops',
    ...(body !== undefined && { 'Content-Type': 'text/plain;charset=UTF-8' }),
    ...options.headers,
  };

  return new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { ...options, method: body === undefined ? 'GET' : 'POST', headers }, resolve)
      .on('error', reject)
      .end(body === undefined ? undefined : Buffer.from(body));
  });
}

async function answerOf(response: IncomingMessage): Promise<string> {
  let answer = Buffer.alloc(0);
  for await (const piece of response) {
    answer = Buffer.concat([answer, piece as Buffer]);
    if (answer.length > MAX_ANSWER_BYTES) break;
  }
  return answer.toString().trim();
}

/**
 * Slack and Mattermost answer `ok`, a connector of Teams `1`, its workflows and Discord nothing, and
 * ntfy the message as JSON. A connector also answers its errors with 200, as text.
 */
function assertPosted(answer: string, { pathname, search }: URL): void {
  const json = parseJson(answer);
  const isPosted =
    typeof json === 'object' && json !== null
      ? !('error' in json && json.error) && !('ok' in json && !json.ok)
      : /^(ok|1|)$/i.test(answer);
  if (isPosted) return;
  if (answer.startsWith('<')) throw new Refusal('it answered with a web page');
  const secrets = `${pathname}${search}`.split(/[/?&=@]/).filter((part) => part.length >= 8);
  const quoted = secrets.reduce((text, secret) => text.replaceAll(secret, '…'), answer);
  throw new Error(`it answered "${quoted.replace(/\s+/g, ' ').slice(0, MAX_QUOTED_LENGTH)}"`);
}

/** They are taken out of the address, so that they go to no other host. */
function takeCredentials(url: URL): Record<string, string> {
  if (!url.username && !url.password) return {};
  const credentials = unescape(`${url.username}:${url.password}`);
  url.username = url.password = '';
  return { Authorization: `Basic ${Buffer.from(credentials).toString('base64')}` };
}
