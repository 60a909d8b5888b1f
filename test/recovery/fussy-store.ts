import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { cleanUp } from '../support/cleanup.js';

export interface SeenRequest {
  method: string;
  url: string;
  headers: IncomingMessage['headers'];
  sizeBytes: number;
}

/** A number is the status to answer with. */
type Meddling = 'reset' | 'hang' | 'cut-answer' | 'lose-answer' | number;

/**
 * Stands before MinIO, and behaves like the stricter stores: it wants path style, rejects the newer
 * checksum headers but demands Content-MD5, answers 404 to deleting a missing key, and lists one
 * object per page.
 */
export class FussyStore {
  fault?: 'refuse-part' | 'hang-on-part' | 'flip-download' | 'no-length' | 'no-token';
  /** Decides the fate of each request, before it is passed on. */
  meddle?: (request: SeenRequest) => Meddling | undefined | Promise<Meddling | undefined>;
  /** Off where a test lists many objects. */
  listsOneByOne = true;
  readonly requests: SeenRequest[] = [];
  readonly partSizes: number[] = [];
  isHanging = false;
  endpoint: string;

  constructor(private readonly minioPort: number) {}

  async start(): Promise<this> {
    const server = createServer((incoming, response) => {
      this.answer(incoming, response).catch(() => response.destroy());
    });
    // By name, because the SDK uses path style for an IP address of its own accord.
    await once(server.listen(0, 'localhost'), 'listening');
    this.endpoint = `http://localhost:${(server.address() as AddressInfo).port}`;
    cleanUp(() => server.close().closeAllConnections());
    return this;
  }

  private async answer(incoming: IncomingMessage, response: ServerResponse) {
    const { method, url: path, headers } = incoming;
    const query = new URL(path, this.endpoint).searchParams;
    const body = await buffer(incoming);
    const seen = { method, url: path, headers, sizeBytes: body.length };
    this.requests.push(seen);
    const meddling = await this.meddle?.(seen);
    if (meddling === 'reset') return response.destroy();
    if (meddling === 'hang') return (this.isHanging = true);
    if (typeof meddling === 'number') return response.writeHead(meddling).end();
    const part = Number(query.get('partNumber'));
    if (part) this.partSizes[part - 1] = body.length;
    if (part === 2 && this.fault === 'hang-on-part') return (this.isHanging = true);
    if (
      !headers.host.startsWith('localhost:') ||
      Object.keys(headers).some((name) => /checksum|trailer/.test(name)) ||
      (method === 'PUT' && !headers['content-md5']) ||
      (part === 2 && this.fault === 'refuse-part')
    ) {
      return response.writeHead(400).end('<Error><Code>InvalidRequest</Code></Error>');
    }

    const forwarded = request({ host: '127.0.0.1', port: this.minioPort, method, path, headers });
    const [answer] = await once(forwarded.end(body), 'response');
    let content = await buffer(answer);
    if (meddling === 'lose-answer') return response.destroy();
    if (method === 'DELETE' && !this.isFirstDelete(path))
      return response.writeHead(404).end('<Error><Code>NoSuchKey</Code></Error>');
    if (query.has('list-type') && this.listsOneByOne)
      content = Buffer.from(firstPage(content.toString()));
    if (this.fault === 'no-token' && query.has('list-type'))
      content = Buffer.from(content.toString().replace(/<NextCont.*Token>/, ''));
    if (this.fault === 'flip-download' && content.length > 1_000_000) content[1_000_000] ^= 1;
    delete answer.headers['transfer-encoding'];
    if (method !== 'HEAD') answer.headers['content-length'] = content.length;
    if (method === 'GET' && this.fault === 'no-length') delete answer.headers['content-length'];
    response.writeHead(answer.statusCode, answer.headers);
    if (meddling !== 'cut-answer') return response.end(content);
    response.write(content.subarray(0, content.length / 2), () => response.destroy());
  }

  private isFirstDelete(path: string): boolean {
    return (
      this.requests.filter(({ method, url }) => method === 'DELETE' && url === path).length < 2
    );
  }
}

/** MinIO's continuation token is the last key, in base64. */
function firstPage(listing: string): string {
  const objects = listing.match(/<Contents>.*?<\/Contents>/g) ?? [];
  if (objects.length < 2) return listing;
  const token = btoa(/<Key>(.*?)<\/Key>/.exec(objects[0])[1]);
  return `<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>${token}</NextContinuationToken>${objects[0]}</ListBucketResult>`;
}
