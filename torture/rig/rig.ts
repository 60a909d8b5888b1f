import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { withDatabase } from '../../src/engine/base/sqlite/database-file.js';
import type { SnapshotDto, SnapshotListDto } from '../../src/snapshots/snapshot.dto.js';
import type { Answer, Http } from '../../test/support/http.js';
import { processTree, signalEach, unlessGone, usageOf } from '../../test/support/process-usage.js';
import {
  type Finished,
  runCommand,
  serveProcess,
  type ServerProcess,
  type Variables,
} from '../../test/support/process.js';
import { column, type Content, readCell, readSnapshot } from './content.js';
import { Shim } from './shim.js';
import { WarmServer } from './warm-server.js';

/** The body of an answer that has to be a success. */
export async function succeeded<Body>(request: Promise<Answer>): Promise<Body> {
  const { status, bytes, body } = (await request) as Omit<Answer, 'body'> & { body: Body };
  if (status >= 300) throw new Error(`The server answered ${status}: ${bytes.toString()}`);
  return body;
}

/** The recovery routes give an error's code as `error`. */
export function codeIn(answer: Answer): string {
  const { code, error } = (answer.body ?? {}) as { code?: string; error?: string };
  return code ?? error ?? `status ${answer.status}`;
}

/** A throwaway Cell with a recovery destination, and the built server running on it over the shim. */
export class Rig {
  readonly cell;
  /** Holds all that the server may write: `cell`, `bundles`, `vault` and `tmp`. */
  readonly disk: string;
  readonly bundles: string;
  readonly vault: string;
  readonly identityFile: string;
  readonly shim: Shim;
  private server?: ServerProcess;
  private serverVariables: Variables = {};
  private warm?: { server: WarmServer; http?: Http };

  private constructor(
    readonly directory: string,
    private readonly recipient: string,
  ) {
    this.disk = join(directory, 'disk');
    this.cell = cellLayout(join(this.disk, 'cell'));
    this.bundles = join(this.disk, 'bundles');
    this.vault = join(this.disk, 'vault');
    this.identityFile = join(directory, 'identity');
    for (const name of ['bundles', 'vault', 'tmp'])
      mkdirSync(join(this.disk, name), { recursive: true });
    writeFileSync(join(directory, 'key'), randomBytes(32), { mode: 0o600 });
    this.shim = new Shim(directory, this.disk);
  }

  /** Gives `use` a running rig under `parent`, and leaves nothing of it behind. */
  static async with<T>(parent: string, use: (rig: Rig) => Promise<T>): Promise<T> {
    const identity = await generateX25519Identity();
    const directory = realpathSync(mkdtempSync(join(parent, 'relay-ops-torture-')));
    const rig = new Rig(directory, await identityToRecipient(identity));
    writeFileSync(rig.identityFile, identity);
    const dismantle = () => {
      void rig.kill();
      rmSync(rig.directory, { recursive: true, force: true, maxRetries: 3 });
    };
    process.once('exit', dismantle);
    try {
      await rig.start();
      return await use(rig);
    } catch (cause) {
      throw new Error(await rig.lastWords(), { cause });
    } finally {
      process.off('exit', dismantle);
      await rig.kill();
      dismantle();
    }
  }

  get http(): Http {
    return this.warm?.http ?? this.running.http;
  }

  /** Undefined unless it is the one that serves. */
  get warmServer(): WarmServer | undefined {
    return this.warm?.http && this.warm.server;
  }

  /** @param command Of another build, to run in place of this one. */
  async start(variables: Variables = {}, command?: string): Promise<void> {
    const swap = 'command=$1 node=$2; shift 3; exec "$node" "$command" "$@"';
    const launcher = command ? ['sh', '-c', swap, 'sh', command] : [];
    this.serverVariables = { ...this.shim.variables, ...this.variables, ...variables };
    this.server = await serveProcess(this.cell.root, this.serverVariables, launcher);
  }

  /** The command meets the same faults as the server, and is recorded with it. */
  runCommand(...args: string[]): Promise<Finished> {
    return (
      this.warmServer?.run(...args) ??
      runCommand([...args, '--data-dir', this.cell.root], this.serverVariables)
    );
  }

  /** Serves the Cell from a process that stays until `kill`. `stop` ends only the server in it. */
  async startWarm(): Promise<void> {
    const variables = { ...this.variables, RELAY_DATA_DIR: this.cell.root, PORT: '0' };
    this.warm ??= { server: new WarmServer(variables) };
    this.warm.http = await this.warm.server.start();
  }

  async stop(): Promise<void> {
    await (this.warmServer ?? this.server?.command)?.stop();
    if (this.warm) this.warm.http = undefined;
  }

  async kill(): Promise<void> {
    const { warm } = this;
    this.warm = undefined;
    await Promise.all([warm?.server.end(), this.server?.command.stop('SIGKILL')]);
  }

  /** The server's processes stand still meanwhile, so that their background work cannot blur the picture. */
  content(): Content {
    const { child } = this.warmServer ?? this.running.command;
    const pids = processTree(child.pid);
    signalEach(pids, 'SIGSTOP');
    try {
      return readCell(this.cell.root, join(this.directory, 'scratch'));
    } finally {
      signalEach(pids, 'SIGCONT');
    }
  }

  contentOf({ filePath }: SnapshotDto): Content {
    return readSnapshot(filePath, join(this.directory, 'scratch'));
  }

  /** Writes to the database as another program would. */
  sql(statements: string): void {
    withDatabase(this.cell.database, (db) => db.exec(statements));
  }

  column(query: string): string[] {
    return withDatabase(this.cell.database, (db) => column(db, query));
  }

  /** Newest first. */
  async snapshots(): Promise<SnapshotDto[]> {
    return (await succeeded<SnapshotListDto>(this.http.get('/api/snapshots'))).snapshots;
  }

  takeSnapshot(): Promise<SnapshotDto> {
    return succeeded(this.http.post('/api/snapshots'));
  }

  restore({ id }: SnapshotDto): Promise<Answer> {
    return this.http.post(`/api/snapshots/${id}/restore`);
  }

  async deleteSnapshots(snapshots: SnapshotDto[]): Promise<void> {
    for (const { id } of snapshots) await succeeded(this.http.delete(`/api/snapshots/${id}`));
  }

  async exportSnapshot({ id }: SnapshotDto): Promise<Buffer> {
    return (await this.http.get(`/api/snapshots/${id}/archive`)).bytes;
  }

  importSnapshot(archive: Buffer): Promise<Answer> {
    return this.http.postFile('/api/snapshots/import', 'snapshot.tar', archive);
  }

  /** Oldest first. */
  bundleNames(): string[] {
    return readdirSync(this.bundles)
      .filter((name) => name.endsWith('.relay-recovery'))
      .sort();
  }

  /** What the server has used since its start. Time and peak include the processes that work for it. */
  usage() {
    const { pid } = this.running.command.child;
    const all = processTree(pid).flatMap((member) => unlessGone(() => usageOf(member)) ?? []);
    return {
      ...usageOf(pid),
      cpuMs: all.reduce((sum, { cpuMs }) => sum + cpuMs, 0),
      peakBytes: Math.max(...all.map(({ peakBytes }) => peakBytes || 0)),
    };
  }

  /** Ends the server, and tells whether it had ended by itself. */
  private async lastWords(): Promise<string> {
    if (!this.server) return 'The server did not start.';
    const { command } = this.server;
    const { code, stdout, stderr } = await command.stop('SIGKILL');
    const output = (stdout + stderr).slice(-2000);
    return `The server ended with ${code ?? command.child.signalCode ?? ''}, after:\n${output}`;
  }

  private get variables(): Variables {
    return {
      TMPDIR: join(this.disk, 'tmp'),
      NODE_ENV: 'development',
      RELAY_LOG_LEVEL: 'error',
      RELAY_RECOVERY_DESTINATION: this.bundles,
      RELAY_RECOVERY_KEY_FILE: join(this.directory, 'key'),
      RELAY_VAULT_DESTINATION: this.vault,
      RELAY_VAULT_RECIPIENTS: this.recipient,
    };
  }

  private get running(): ServerProcess {
    if (!this.server) throw new Error('The server has not been started.');
    return this.server;
  }
}
