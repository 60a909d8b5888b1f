import type { Command } from 'commander';
import { CodedError } from '../../engine/errors.js';
import { databaseUnusable, findDatabaseDamage } from '../../engine/live-database.js';
import { promoteStandIn, withStandInDatabase } from '../../engine/restore/rescue.js';
import { removeDatabase } from '../../engine/sqlite/database-file.js';
import type { OperationKind, OperationListDto } from '../../platform/operations/operation.dto.js';
import type { SnapshotDto, SnapshotListDto } from '../../snapshots/snapshot.dto.js';
import { isSound } from '../../snapshots/soundness.js';
import type { ApiClient, Wire } from '../api-client.js';
import { commandConfig } from '../command-config.js';
import { withProgressBar } from '../output.js';
import { findServer, requireCell, withCell } from '../with-cell.js';

export const LATEST = 'latest';

export interface Rescue {
  damage: string;
  /** Makes the restored database the Cell's. Resolves with where the damaged files went. */
  finish(): Promise<string | undefined>;
}

/** What the snapshot commands do with the Cell's API. */
export class SnapshotSession {
  /** @param rescue Present while the Cell's database is damaged, and a stand-in is served. */
  constructor(
    readonly api: ApiClient,
    readonly rescue?: Rescue,
  ) {}

  list(): Promise<Wire<SnapshotListDto>> {
    return this.api.call<SnapshotListDto>('GET', '/api/snapshots');
  }

  /** By its id, by the start of its id, or as `latest`. */
  async find(name: string): Promise<Wire<SnapshotDto>> {
    const { snapshots } = await this.list();
    const wanted = name.trim().toLowerCase();
    const [match, other] =
      wanted === LATEST
        ? snapshots.filter(mayBeLatest).slice(0, 1)
        : snapshots.filter(({ id }) => wanted && id.toLowerCase().startsWith(wanted));
    if (!match) {
      const hint = wanted === LATEST ? ' Name an imported or a safety snapshot by its id.' : '';
      throw new CodedError(
        'not_found',
        'SNAPSHOT_NOT_FOUND',
        `No snapshot matches "${name}".${hint} See: relay-ops snapshot list`,
      );
    }
    if (other)
      throw new CodedError(
        'invalid',
        'SNAPSHOT_AMBIGUOUS',
        `Both ${match.id} and ${other.id} start with "${name}".`,
      );
    return match;
  }

  showingProgress<T>(kind: OperationKind, work: () => Promise<T>): Promise<T> {
    const read = async () => {
      const { operations } = await this.api.call<OperationListDto>('GET', '/api/operations');
      return operations.find(
        (operation) => operation.kind === kind && operation.status === 'running',
      );
    };
    return withProgressBar(read, work);
  }
}

/** An imported snapshot may be of another Cell, and a rescue's safety snapshot has an empty database. */
function mayBeLatest(snapshot: Wire<SnapshotDto>): boolean {
  return isSound(snapshot) && !snapshot.safetyFor;
}

export function pathOf({ id }: { id: string }, rest = ''): string {
  return `/api/snapshots/${encodeURIComponent(id)}${rest}`;
}

interface SessionOptions {
  /** For a command that makes no sense without the Cell's own database. */
  needsDatabase?: boolean;
  mayCreateCell?: boolean;
}

export async function withSnapshots<T>(
  command: Command,
  options: SessionOptions,
  work: (session: SnapshotSession) => Promise<T>,
): Promise<T> {
  const config = commandConfig(command);
  const { cell } = config;
  if (!options.mayCreateCell) requireCell(cell);
  const damage = (await findServer(cell))
    ? undefined
    : await findDatabaseDamage(cell, { thorough: true });
  if (!damage) return withCell(config, (api) => work(new SnapshotSession(api)));
  if (options.needsDatabase) throw databaseUnusable(cell, damage);

  const standIn = withStandInDatabase(cell);
  const rescue = { damage, finish: () => promoteStandIn(cell, standIn.database) };
  try {
    const rescuing = { ...config, cell: standIn, snapshots: { ...config.snapshots, rescue: true } };
    return await withCell(rescuing, (api) => work(new SnapshotSession(api, rescue)));
  } finally {
    removeDatabase(standIn.database);
  }
}
