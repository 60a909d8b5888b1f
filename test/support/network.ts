import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, request } from 'node:http';
import { type AddressInfo, connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { cleanUp, tempDirectory } from './cleanup.js';

/** A self-signed certificate for 127.0.0.1. It needs `describeWithProgram('openssl')`. */
export function selfSigned() {
  const cwd = tempDirectory();
  const args = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem
    -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1`;
  execFileSync('openssl', args.split(/\s+/), { cwd, stdio: 'pipe' });
  const file = join(cwd, 'cert.pem');
  return { file, cert: readFileSync(file), key: readFileSync(join(cwd, 'key.pem')) };
}

/** A forward proxy on loopback, which leads nowhere but to loopback. */
export class LoopbackProxy {
  /** The method of each request, with the credentials that it gave. */
  readonly seen: string[] = [];
  /** It answers every request with this status. */
  refusal?: number;
  url: string;

  async start(): Promise<this> {
    const tunnels: Socket[] = [];
    const server = createServer((incoming, response) => {
      this.note(incoming);
      if (this.refusal) return void response.writeHead(this.refusal).end();
      const { method, headers } = incoming;
      const { port, pathname, search } = new URL(incoming.url);
      const onward = { host: '127.0.0.1', port, path: pathname + search, method, headers };
      incoming
        .pipe(request({ ...onward, agent: false }))
        .on('response', (answer) =>
          answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
        )
        .on('error', () => response.destroy());
    }).on('connect', (incoming, client: Socket) => {
      this.note(incoming);
      tunnels.push(client.on('error', () => undefined));
      if (this.refusal) return void client.end(`HTTP/1.1 ${this.refusal} Refused\r\n\r\n`);
      const onward = connect(Number(incoming.url.split(':').at(-1)), '127.0.0.1');
      tunnels.push(onward.on('error', () => client.destroy()));
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(onward).pipe(client);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    cleanUp(() => {
      for (const socket of tunnels) socket.destroy();
      server.close().closeAllConnections();
    });
    return this;
  }

  private note({ method, headers }: IncomingMessage): void {
    const credentials = atob(headers['proxy-authorization']?.slice('Basic '.length) ?? '');
    this.seen.push(`${method} ${credentials}`.trim());
  }
}
