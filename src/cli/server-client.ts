import { existsSync } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CellLayout } from '../engine/base/cell-layout.js';
import { serverLock } from '../engine/base/cell-locks.js';
import { CodedError, hasCode, messageOf } from '../engine/base/errors.js';
import { parseJson } from '../engine/base/io/json-file.js';
import { readAddress, type ServerAddress } from '../engine/base/server-address.js';
import { COMMAND_PATH } from '../platform/access/scopes.js';
import type { EngineCall } from '../platform/commands/engine-call.js';

const STARTUP_WAIT_MS = 10_000;

/** This is a value after JSON has carried it, so its dates have become strings. */
export type Wire<T> = T extends Date
  ? string
  : T extends object
    ? { [K in keyof T]: Wire<T[K]> }
    : T;

export function toWire<T>(value: T): Wire<T> {
  return JSON.parse(JSON.stringify(value)) as Wire<T>;
}

/** A held lock without an address is a server that is starting, or another command. */
export async function findServer(cell: CellLayout): Promise<ServerClient | undefined> {
  if (!existsSync(cell.state)) return undefined;
  const deadline = Date.now() + STARTUP_WAIT_MS;
  while (Date.now() < deadline) {
    const release = serverLock(cell).tryAcquire('shared');
    release?.();
    if (release) return undefined;
    const address = await readAddress(cell);
    if (address) return new ServerClient(address);
    await sleep(100);
  }
  return undefined;
}

/** Unlike `findServer` it never waits, and so it misses a server that is starting. */
export async function runningServer(cell: CellLayout): Promise<ServerAddress | undefined> {
  const address = await readAddress(cell);
  const release = address && serverLock(cell).tryAcquire('shared');
  release?.();
  return release ? undefined : address;
}

/** It is built on `node:http`, because `fetch` gives up on an answer that takes over five minutes. */
export class ServerClient {
  constructor(private readonly address: ServerAddress) {}

  get url(): string {
    return this.address.url;
  }

  async call(call: EngineCall): Promise<unknown> {
    try {
      return (await this.request<{ result: unknown }>('POST', COMMAND_PATH, call)).result;
    } catch (error) {
      if (!hasCode(error, 'NOT_FOUND')) throw error;
      throw new CodedError(
        'unavailable',
        'SERVER_OUTDATED',
        `The server at ${this.url} runs another version than this command. Restart it.`,
      );
    }
  }

  /** Throws the server's error for any status but 2xx. */
  async request<T>(method: string, path: string, body?: object): Promise<Wire<T>> {
    const { url, token } = this.address;
    const headers = { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json' };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(new URL(path, url), { method, headers, agent: false }, resolve)
        .on('error', (error) => {
          const message = `No answer from ${url}: ${messageOf(error)}`;
          reject(new CodedError('unavailable', 'SERVER_UNREACHABLE', message));
        })
        .end(body && JSON.stringify(body));
    });
    const { statusCode = 500 } = response;
    const answer = await text(response);
    if (statusCode < 300) return JSON.parse(answer) as Wire<T>;

    const failure = parseJson(answer) as Partial<Record<string, string>> | undefined;
    const { code = `HTTP_${statusCode}`, error = 'The request failed', detail } = failure ?? {};
    throw new CodedError('failed', code, error, { detail });
  }
}
