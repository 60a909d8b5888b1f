import { loadConfig } from '../../src/platform/config/load-config.js';
import { type RunningServer, startServer } from '../../src/server.js';
import { CellFolder } from './cell-folder.js';
import { cleanUp } from './cleanup.js';
import { Http } from './http.js';
import type { Variables } from './process.js';

/** A Cell served by the real application inside the test's process. */
export class TestCell extends CellFolder {
  server?: RunningServer;
  http: Http;
  private variables: Variables = {};

  /** `variables` are added to those of the previous start. */
  async start(variables: Variables = {}): Promise<this> {
    this.variables = { ...this.variables, ...variables };
    const defaults = {
      RELAY_DATA_DIR: this.root,
      PORT: '0',
      NODE_ENV: 'test',
      RELAY_LOG_LEVEL: 'silent',
    };
    this.server = await startServer(loadConfig({ ...defaults, ...this.variables }, 'server'));
    this.http = new Http(this.server.url);
    cleanUp(() => this.stop());
    return this;
  }

  async stop(): Promise<void> {
    const server = this.server;
    this.server = undefined;
    await server?.close();
  }

  async restart(variables?: Variables): Promise<this> {
    await this.stop();
    return this.start(variables);
  }
}

export function startCell(variables: Variables = {}, root?: string): Promise<TestCell> {
  return new TestCell(root).start(variables);
}
