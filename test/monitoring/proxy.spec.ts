import { once } from 'node:events';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { expect, it } from '@jest/globals';
import { call } from '../../src/engine/alerts/call.js';
import { cleanUp } from '../support/cleanup.js';
import { LoopbackProxy, selfSigned } from '../support/network.js';
import { describeWithProgram } from '../support/optional.js';
import { useVariables } from '../support/variables.js';
import { receiver } from './receiver.js';

const MESSAGE = { headers: {}, body: 'déjà vu' };

it('sends an alert and a heartbeat through HTTP_PROXY, except where NO_PROXY says', async () => {
  const [proxy, moved] = [await new LoopbackProxy().start(), await receiver()];
  const hook = await receiver(() => 308, moved.url);
  useVariables({ HTTP_PROXY: proxy.url, NO_PROXY: new URL(moved.url).host });
  await call(hook.url, MESSAGE);
  await call(hook.url);
  expect([proxy.seen, moved.calls.map(({ body }) => body)]).toEqual([
    ['POST', 'GET'],
    ['déjà vu', ''],
  ]);
});

describeWithProgram('openssl')('a receiver with a self-signed certificate', () => {
  it('is refused with the remedy, and reached through HTTPS_PROXY with AWS_CA_BUNDLE', async () => {
    const [certificate, proxy, bodies] = [selfSigned(), await new LoopbackProxy().start(), []];
    const server = createServer(certificate, async (request, response) => {
      bodies.push(await text(request));
      response.end();
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    cleanUp(() => server.close().closeAllConnections());
    const url = `https://127.0.0.1:${server.address().port}/hook`;
    await expect(call(url, MESSAGE)).rejects.toThrow(/self-signed.*AWS_CA_BUNDLE/);

    useVariables({ HTTPS_PROXY: proxy.url, AWS_CA_BUNDLE: certificate.file });
    await call(url, MESSAGE);
    expect([proxy.seen, bodies]).toEqual([['CONNECT'], ['déjà vu']]);
  });
});
