import { parse as parseDisposition } from 'content-disposition';
import { lock, session } from '../state/session.js';
import type { ErrorBody } from './types.js';

type Parameters = Record<string, string | number>;

/** A request that has yet to be sent, so that it can be repeated. */
export interface Read<T> {
  path: string;
  load: (signal: AbortSignal) => Promise<T>;
}

const BLOB_KEPT_MS = 60_000;

/** Relative, so that the console also works under a proxy's path prefix. */
export const urlOf = (path: string) => new URL(`api/${path}`, document.baseURI);

/** Leaves out blank parameters. */
export function withQuery(path: string, parameters: Parameters): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== '');
  return `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

async function explain(response: Response): Promise<string> {
  // A proxy's error page is not JSON.
  const body = (await response.json().catch(() => ({}))) as ErrorBody;
  const tasks = body.runningTasks?.map(({ title }) => `“${title}”`).join(', ');
  const cause = tasks ?? body.detail ?? body.message;
  const error = body.error ?? `The server answered ${response.status}.`;
  // Recovery's `error` is a code, and its `detail` says the same in words.
  if (cause && /^[A-Z_]+$/.test(error)) return cause;
  return cause ? `${error.replace(/\.$/, '')}: ${cause}` : error;
}

/** Fails with a message for the user. */
export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const { token } = session.value;
  const headers = new Headers(init.headers);
  if (token) headers.set('Authorization', `Bearer ${token}`);
  const response = await fetch(urlOf(path), { ...init, headers, cache: 'no-store' }).catch(() => {
    throw new Error('The server cannot be reached. Check that relay-ops is running.');
  });
  // A late answer to an earlier token says nothing of the current one.
  if (response.status === 401 && token === session.value.token) lock(token !== null);
  if (!response.ok) throw new Error(await explain(response));
  return response;
}

export function read<T>(
  path: string,
  parse = (response: Response) => response.json() as Promise<T>,
): Read<T> {
  return { path, load: async (signal) => parse(await request(path, { signal })) };
}

export async function send<T>(method: string, path: string, body: object = {}): Promise<T> {
  const headers = { 'Content-Type': 'application/json' };
  const response = await request(path, { method, headers, body: JSON.stringify(body) });
  return response.json() as Promise<T>;
}

export async function sendFile<T>(path: string, file: File): Promise<T> {
  const body = new FormData();
  body.set('file', file);
  return (await request(path, { method: 'POST', body })).json() as Promise<T>;
}

/** A link streams to the disk but cannot carry the token; with one, the browser gathers the file first. */
export async function download(path: string): Promise<void> {
  const response = await request(path);
  const link = document.createElement('a');
  const { parameters } = parseDisposition(response.headers.get('Content-Disposition') ?? '');
  link.download = parameters.filename ?? '';
  if (session.value.token) {
    link.href = URL.createObjectURL(await response.blob());
    setTimeout(() => URL.revokeObjectURL(link.href), BLOB_KEPT_MS);
  } else {
    await response.body?.cancel();
    link.href = urlOf(path).href;
  }
  link.click();
}
