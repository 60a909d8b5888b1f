import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { Tally } from '../harness.js';
import type { Random } from './random.js';

const FATES = ['dropped', 'refused', 'delayed', ...Array<string>(37).fill('passed')];
const LONGEST_DELAY_MS = 2000;

/** Stands before a store on loopback, and drops, refuses or delays some of its requests. */
export async function startUnsteadyProxy(port: number, random: Random) {
  const fates = new Tally();
  const server = createServer((incoming, response) => {
    const fate = random.pick(FATES);
    fates.add(fate);
    if (fate === 'dropped') return void response.destroy();
    if (fate === 'refused') return void response.writeHead(503).end();
    const { method, url: path, headers } = incoming;
    const pass = () => {
      const forwarded = request({ host: '127.0.0.1', port, method, path, headers }, (answer) =>
        pipeline(
          answer,
          response.writeHead(answer.statusCode ?? 502, answer.headers),
          () => undefined,
        ),
      );
      pipeline(incoming, forwarded, (error) => error && response.destroy());
    };
    setTimeout(pass, fate === 'delayed' ? random.int(1, LONGEST_DELAY_MS) : 0);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    fates,
    stop: () => server.close().closeAllConnections(),
  };
}
