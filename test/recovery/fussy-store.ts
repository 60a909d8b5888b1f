import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { cleanUp } from '../support/cleanup.js';

/**
 * Stands before MinIO, and behaves like the stricter stores: it wants path style, rejects the newer
 * checksum headers, and lists one object per page.
 */
export class FussyStore {
  fault?: 'refuse-part' | 'hang-on-part' | 'flip-download';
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
    const part = Number(query.get('partNumber'));
    if (part) this.partSizes[part - 1] = body.length;
    if (part === 2 && this.fault === 'hang-on-part') return (this.isHanging = true);
    if (
      !headers.host.startsWith('localhost:') ||
      Object.keys(headers).some((name) => /checksum|trailer/.test(name)) ||
      (part === 2 && this.fault === 'refuse-part')
    ) {
      return response.writeHead(400).end('<Error><Code>InvalidRequest</Code></Error>');
    }

    const forwarded = request({ host: '127.0.0.1', port: this.minioPort, method, path, headers });
    const [answer] = await once(forwarded.end(body), 'response');
    let content = await buffer(answer);
    if (query.has('list-type')) content = Buffer.from(firstPage(content.toString()));
    if (this.fault === 'flip-download' && content.length > 1_000_000) content[1_000_000] ^= 1;
    delete answer.headers['transfer-encoding'];
    response.writeHead(answer.statusCode, { ...answer.headers, 'content-length': content.length });
    response.end(content);
  }
}

/** MinIO's continuation token is the last key, in base64. */
function firstPage(listing: string): string {
  const objects = listing.match(/<Contents>.*?<\/Contents>/g) ?? [];
  if (objects.length < 2) return listing;
  const token = btoa(/<Key>(.*?)<\/Key>/.exec(objects[0])[1]);
  return `<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>${token}</NextContinuationToken>${objects[0]}</ListBucketResult>`;
}
