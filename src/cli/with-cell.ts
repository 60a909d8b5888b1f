import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CellLayout } from '../engine/cell-layout.js';
import { serverLock } from '../engine/cell-locks.js';
import { CodedError } from '../engine/errors.js';
import { readAddress, type ServerAddress } from '../engine/server-address.js';
import type { AppConfig } from '../platform/config/app-config.js';
import { ApiClient } from './api-client.js';

const STARTUP_WAIT_MS = 10_000;

/**
 * Runs `work` against the Cell's API: that of its running server, or else one that this process
 * serves for the duration. So a command has one code path, whether or not the server runs.
 */
export async function withCell<T>(
  config: AppConfig,
  work: (api: ApiClient) => Promise<T>,
): Promise<T> {
  const running = await findServer(config.cell);
  if (running) return work(new ApiClient(running));

  const { startServer } = await import('../server.js');
  const server = await startServer(config);
  try {
    return await work(new ApiClient({ url: server.url, token: config.http.commandToken }));
  } finally {
    await server.close();
  }
}

/** For commands that would otherwise turn a mistyped path into a new, empty Cell. */
export function requireCell(cell: CellLayout): void {
  if (!existsSync(cell.database) && !existsSync(cell.snapshots)) {
    throw new CodedError('not_found', 'CELL_NOT_FOUND', `There is no Cell at ${cell.root}`, {
      detail: 'name it with --data-dir or RELAY_DATA_DIR.',
    });
  }
}

/** A held lock without an address is a server that is starting, or another command. */
export async function findServer(cell: CellLayout): Promise<ServerAddress | undefined> {
  if (!existsSync(cell.state)) return undefined;
  const deadline = Date.now() + STARTUP_WAIT_MS;
  while (Date.now() < deadline) {
    const release = serverLock(cell).tryAcquire('shared');
    release?.();
    if (release) return undefined;
    const address = await readAddress(cell);
    if (address) return address;
    await sleep(100);
  }
  return undefined;
}
