import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { cleanUp } from './cleanup.js';
import { useVariables } from './variables.js';

export interface StoreRequest {
  /** It is the method, or LIST. */
  kind: string;
  key: string;
  headers: IncomingMessage['headers'];
}

export interface StoreError {
  status: number;
  code: string;
  headers?: Record<string, string>;
  /** Further elements of the error's document. */
  xml?: string;
}

/** As much of S3 as a vault uses, in memory and on loopback. It checks no signature. */
export class MemoryStore {
  readonly requests: StoreRequest[] = [];
  readonly objects = new Map<string, { bytes: Buffer; storedAt: Date }>();
  downloadedBytes = 0;
  /** Sees each request first, and may answer it with an error. */
  refuse?: (request: StoreRequest) => StoreError | undefined | Promise<StoreError | undefined>;
  endpoint: string;

  /** It also leads this process's S3 clients here, with dummy credentials. */
  async start(tls?: { key: Buffer; cert: Buffer }): Promise<this> {
    const listener = (incoming, response) =>
      void this.answer(incoming, response).catch(() => response.destroy());
    const server = tls ? createSecureServer(tls, listener) : createServer(listener);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    cleanUp(() => server.close().closeAllConnections());
    const { port } = server.address() as AddressInfo;
    this.endpoint = `${tls ? 'https' : 'http'}://127.0.0.1:${port}`;
    useVariables(this.variables);
    return this;
  }

  get variables() {
    return {
      AWS_ENDPOINT_URL: this.endpoint,
      AWS_ACCESS_KEY_ID: 'test-access-key',
      AWS_SECRET_ACCESS_KEY: 'test-secret-key',
      AWS_EC2_METADATA_DISABLED: 'true',
    };
  }

  /** How many requests of each kind came since the last call. */
  takeCounts(): Record<string, number> {
    const counts = {};
    for (const { kind } of this.requests.splice(0)) counts[kind] = (counts[kind] ?? 0) + 1;
    return counts;
  }

  private async answer(incoming: IncomingMessage, response: ServerResponse) {
    const { method, headers } = incoming;
    const { pathname, searchParams: query } = new URL(incoming.url, this.endpoint);
    const key = decodeURIComponent(pathname.split('/').slice(2).join('/'));
    const kind = !key && query.has('list-type') ? 'LIST' : method;
    const [request, bytes] = [{ kind, key, headers }, await buffer(incoming)];
    const fail = ({ status, code, headers, xml = '' }: StoreError) =>
      response.writeHead(status, headers).end(`<Error><Code>${code}</Code>${xml}</Error>`);
    this.requests.push(request);
    const refusal = await this.refuse?.(request);
    if (refusal) return fail(refusal);

    const stored = this.objects.get(key);
    if (kind === 'LIST') return response.end(this.listing(query.get('prefix')));
    if (query.has('versioning')) return response.end('<VersioningConfiguration/>');
    if (kind === 'PUT' && stored && headers['if-none-match'])
      return fail({ status: 412, code: 'PreconditionFailed' });
    if (kind === 'PUT') this.objects.set(key, { bytes, storedAt: new Date() });
    if (kind === 'DELETE') this.objects.delete(key);
    if (kind === 'PUT' || kind === 'DELETE') return response.end();
    if (!stored) return fail({ status: 404, code: 'NoSuchKey' });

    const size = stored.bytes.length;
    const [range, first = 0, last] = /(\d+)-(\d+)?/.exec(headers.range ?? '') ?? [];
    const sent = stored.bytes.subarray(Number(first), Number(last ?? size) + 1);
    const span = `bytes ${first}-${Number(first) + sent.length - 1}/${size}`;
    if (kind === 'GET') this.downloadedBytes += sent.length;
    response.writeHead(range ? 206 : 200, {
      'Content-Length': sent.length,
      ...(range && { 'Content-Range': span }),
    });
    response.end(sent);
  }

  private listing(prefix: string): string {
    const entries = [...this.objects]
      .filter(([key]) => key.startsWith(prefix) && !key.slice(prefix.length).includes('/'))
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(
        ([key, { bytes, storedAt }]) =>
          `<Contents><Key>${key}</Key><Size>${bytes.length}</Size><LastModified>${storedAt.toISOString()}</LastModified></Contents>`,
      );
    return `<ListBucketResult>${entries.join('')}</ListBucketResult>`;
  }
}
