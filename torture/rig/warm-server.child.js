import process from 'node:process';
import { loadConfig } from '../../dist/src/platform/config/load-config.js';
import { startServer } from '../../dist/src/server.js';

let server;

async function perform(request) {
  await server?.close();
  server = undefined;
  if (request === 'start') server = await startServer(loadConfig(process.env, 'server'));
  return { url: server?.url };
}

process.umask(0o077);
process.on('disconnect', () => process.exit(1));
process.on('message', async (request) =>
  process.send(await perform(request).catch((error) => ({ failure: String(error) }))),
);
