import type { AppConfig } from '../platform/config/app-config.js';
import { ApiClient } from './api-client.js';
import { findServer } from './find-server.js';

/**
 * For a command whose work is a family's and not the engine's: runs `work` against the API of the
 * Cell's server, or else one that this process serves for the duration.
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
