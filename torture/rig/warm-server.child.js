import process from 'node:process';
import { VaultVisit } from '../../dist/src/engine/facade/vault-visit.js';
import { parseAddress } from '../../dist/src/engine/offsite/destinations/address.js';
import { Progress } from '../../dist/src/engine/progress.js';
import { WorkerPool } from '../../dist/src/engine/workers/worker-pool.js';
import { loadConfig } from '../../dist/src/platform/config/load-config.js';
import { startServer } from '../../dist/src/server.js';

const workers = new WorkerPool();
let server;

const REQUESTS = {
  async start() {
    server = await startServer(loadConfig(process.env, 'server'));
    return { url: server.url };
  },
  async stop() {
    await server?.close();
    server = undefined;
  },
  async restorePoint({ destination, ...order }) {
    const means = { workers, progress: new Progress() };
    await new VaultVisit(parseAddress(destination), means).restore(order);
  },
};

process.umask(0o077);
process.on('disconnect', () => process.exit(1));
process.on('message', async ({ request, order }) =>
  process.send(
    (await REQUESTS[request](order).catch((error) => ({ failure: String(error) }))) ?? {},
  ),
);
