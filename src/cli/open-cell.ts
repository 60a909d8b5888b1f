import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { type CellLayout, isCell } from '../engine/base/cell-layout.js';
import { commandsLock } from '../engine/base/cell-locks.js';
import { CodedError, isBusy } from '../engine/base/errors.js';
import { makeDirectory } from '../engine/base/io/durable.js';
import type { Log } from '../engine/base/log.js';
import { WorkerPool } from '../engine/base/workers/worker-pool.js';
import type { Engine } from '../engine/engine.js';
import type { OperationKind } from '../engine/store/index.js';
import { COMMAND_LINE } from '../platform/access/scopes.js';
import type { EngineCall, Parts } from '../platform/commands/engine-call.js';
import type { AppConfig } from '../platform/config/app-config.js';
import { commandConfig } from './config.js';
import { findServer, ServerClient, toWire, type Wire } from './server-client.js';
import { withProgressBar } from './terminal.js';

const POLL_MS = 500;
const SIGNALS = ['SIGINT', 'SIGTERM'];
const SILENT = { log: () => undefined, warn: () => undefined };

/** What a command needs of the Cell. With nothing named, its calls go to the server if one runs. */
export interface Needs {
  /** The work runs in this process even beside a server, since it has a key, a stream or settings of its own. */
  here?: boolean;
  /** A server that lacks the vault of this command's variables is passed over. */
  vaults?: boolean;
  /** The work uses the routes of a family, so this process serves them if no server does. */
  routes?: boolean;
  /**
   * Without a server, the command takes its place: it keeps others out, finishes an interrupted
   * restore and checks the database. A damaged one is refused, or gets a stand-in for a rescue.
   */
  database?: 'usable' | 'rescuable';
  /** Beside `run`, which does all that itself, the command neither waits for it nor keeps anyone out. */
  onlyLooks?: boolean;
  /** By default a directory without a Cell is refused, so that a mistyped path does not become one. */
  ifMissing?: 'create' | 'proceed';
  /** By default, it is made from the command's flags and variables. */
  config?: AppConfig;
}

type Calls<Part> = {
  [Name in keyof Part]: Part[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Wire<Awaited<Result>>>
    : never;
};
/** These are the engine's methods. Their results pass through JSON, as do the arguments sent to a server. */
export type EngineCalls = { [Name in keyof Parts]: Calls<Parts[Name]> };

interface OpenCell {
  config: AppConfig;
  /** With `--wait`, a call that is turned away by other work is made again. */
  call: EngineCalls;
  /** These are the same calls, recorded in the audit log by the process that runs them. */
  audited(action: string, details?: object): EngineCalls;
  showingProgress<T>(kind: OperationKind, work: () => Promise<T>): Promise<T>;
}
interface Served {
  server: ServerClient;
  engine?: undefined;
  rescue?: undefined;
}
interface Local {
  server?: undefined;
  engine: Engine;
  rescue?: Rescue;
}

export type Cell = OpenCell & (Served | Local);
export type LocalCell = OpenCell & Local;

/** A rescue is under way while the Cell's database is damaged, and a stand-in takes its place. */
interface Rescue {
  damage: string;
  /** Makes the restored database the Cell's. Resolves with where the damaged files went. */
  finish(): Promise<string | undefined>;
}

type CellWith<N> = N extends { here: true }
  ? LocalCell
  : N extends { routes: true }
    ? OpenCell & Served
    : Cell;
type Use<T, Way> = (way: Way) => Promise<T>;

/** Every command reaches its Cell through this function, which closes it again when `work` has ended. */
export async function openCell<const N extends Needs, T>(
  command: Command,
  needs: N,
  work: (cell: CellWith<N>) => T | Promise<T>,
): Promise<T> {
  const { config = commandConfig(command), here, database, ifMissing } = needs;
  if (!ifMissing) requireCell(config.cell);
  const use = async (way: Served | Local) => work(cellOf(command, config, way) as CellWith<N>);

  const found = await whenFree(command, async () => {
    const server = here && !database ? undefined : await findServer(config.cell);
    if (server || !database || (needs.onlyLooks && (await isKept(config.cell)))) return server;
    const { claimCell } = await import('../engine/claim-cell.js');
    return claimCell(config.cell);
  });
  if (typeof found === 'function') return inServersPlace(config, needs, use).finally(found);
  if (found && !here && !(needs.vaults && (await lacksVault(found, config))))
    return use({ server: found });
  if (needs.routes) return withOwnServer(config, use);
  return withOwnEngine(config, { mayCreate: ifMissing === 'create' }, use);
}

async function isKept(cell: CellLayout): Promise<boolean> {
  const { isKeeperRunning } = await import('../engine/store/index.js');
  return existsSync(cell.state) && isKeeperRunning(cell);
}

function cellOf(command: Command, config: AppConfig, way: Served | Local): Cell {
  const run = async (call: EngineCall) => {
    if (way.server) return way.server.call(call);
    const [{ runCall }, log] = await Promise.all([
      import('../platform/commands/engine-call.js'),
      auditLogOf(config.cell),
    ]);
    // Recording a change must not create the Cell's directory.
    const audit = isCell(config.cell) ? call.audit : undefined;
    return toWire(await runCall(way.engine, log, { ...call, audit })).result;
  };
  const calls = (audit?: EngineCall['audit']) =>
    byName((part) =>
      byName(
        (method) =>
          (...args: unknown[]) =>
            whenFree(command, () => run({ part, method, args, audit })),
      ),
    ) as EngineCalls;
  const call = calls();
  const running = async (kind: OperationKind) => {
    const all = (await call.operations.list()).filter(({ status }) => status === 'running');
    const own = all.find((one) => one.kind === kind);
    // A push begins with a snapshot, which is an operation of its own.
    return own?.phase === 'starting' ? (all.find((one) => one.kind === 'snapshot') ?? own) : own;
  };
  return {
    ...way,
    config,
    call,
    audited: (action, details) => calls({ action, details }),
    showingProgress: (kind, work) => withProgressBar(() => running(kind), work),
  };
}

function byName(member: (name: string) => unknown): object {
  return new Proxy({}, { get: (_, name) => member(String(name)) });
}

async function lacksVault(server: ServerClient, { vault }: AppConfig): Promise<boolean> {
  if (!vault.destination) return false;
  const { VARIABLES_NAME } = await import('../engine/offsite/index.js');
  const names = (await server.call({ part: 'vaults', method: 'names', args: [] })) as string[];
  return !names.includes(VARIABLES_NAME);
}

async function inServersPlace<T>(config: AppConfig, needs: Needs, use: Use<T, Local>): Promise<T> {
  const { cell } = config;
  const { databaseUnusable, findDatabaseDamage } = await import('../engine/snapshots/index.js');
  const damage = await findDatabaseDamage(cell, { thorough: true });
  if (!damage) return withOwnEngine(config, { mayCreate: true }, use);
  if (needs.database === 'usable') throw databaseUnusable(cell, damage);

  const { promoteStandIn, withStandInDatabase } = await import('../engine/restore/index.js');
  const { removeDatabase } = await import('../engine/base/sqlite/database-file.js');
  const standIn = withStandInDatabase(cell);
  const rescue = { damage, finish: () => promoteStandIn(cell, standIn.database) };
  try {
    const snapshots = { ...config.snapshots, rescue: true };
    return await withOwnEngine(
      { ...config, cell: standIn, snapshots },
      { mayCreate: true },
      (way) => use({ ...way, rescue }),
    );
  } finally {
    removeDatabase(standIn.database);
  }
}

/** This is safe beside a server, since the locks hold across processes. */
export async function withOwnEngine<T>(
  config: AppConfig,
  { mayCreate = false, log = SILENT }: { mayCreate?: boolean; log?: Log },
  use: Use<T, Local>,
): Promise<T> {
  const [{ openEngine }, { engineOptions }] = await Promise.all([
    import('../engine/engine.js'),
    import('../platform/engine-options.js'),
  ]);
  const { cell } = config;
  const release = existsSync(cell.state) ? await commandsLock(cell).acquire('shared') : undefined;
  return withWorkers(async (workers) => {
    const options = engineOptions(config, workers, log);
    if (mayCreate && !existsSync(cell.database)) {
      await makeDirectory(cell.root, 0o700);
      await options.host.migrate(cell.database);
    }
    const engine = await openEngine(options);
    return interruptible(
      () => void engine.stop(0),
      () => use({ engine }),
    ).finally(() => engine.close());
  }).finally(() => release?.());
}

async function withOwnServer<T>(config: AppConfig, use: Use<T, Served>): Promise<T> {
  const { startServer } = await import('../server.js');
  const own = await startServer(config);
  const server = new ServerClient({ url: own.url, token: config.http.commandToken });
  return use({ server }).finally(() => own.close());
}

export async function withWorkers<T>(work: (workers: WorkerPool) => Promise<T>): Promise<T> {
  const { WorkerPool } = await import('../engine/base/workers/worker-pool.js');
  const workers = new WorkerPool();
  try {
    return await work(workers);
  } finally {
    await workers.close();
  }
}

/** An interrupt calls `stop`, so that the work clears up after itself. A second one ends the process. */
export async function interruptible<T>(stop: () => void, work: () => Promise<T>): Promise<T> {
  for (const signal of SIGNALS) process.once(signal, stop);
  try {
    return await work();
  } finally {
    for (const signal of SIGNALS) process.off(signal, stop);
  }
}

/**
 * Runs `work`, and with `--wait` again for as long as it is turned away by other work.
 * @param seconds How long, where `--wait` is not given.
 */
export async function whenFree<T>(
  command: Command,
  work: () => Promise<T>,
  seconds = 0,
): Promise<T> {
  const { wait = seconds } = command.optsWithGlobals<{ wait?: number }>();
  const deadline = performance.now() + wait * 1000;
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!isBusy(error) || performance.now() >= deadline) throw error;
      await sleep(POLL_MS);
    }
  }
}

export function requireCell(cell: CellLayout): void {
  if (isCell(cell)) return;
  throw new CodedError('not_found', 'CELL_NOT_FOUND', `There is no Cell at ${cell.root}`, {
    detail: 'name it with --data-dir or RELAY_DATA_DIR.',
  });
}

export async function auditLogOf(cell: CellLayout) {
  const { AuditLog } = await import('../platform/access/audit-log.js');
  return new AuditLog(cell, console);
}

/** Records a change that a command makes by other means than `Cell.audited`. */
export async function recorded<T>(
  { config }: Cell,
  action: string,
  work: () => Promise<T>,
): Promise<T> {
  return (await auditLogOf(config.cell)).record({ token: COMMAND_LINE.name, action }, work);
}
