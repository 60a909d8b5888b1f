import { CodedError } from '../../engine/errors.js';
import type { SnapshotList, SnapshotView } from '../../engine/facade/snapshot-view.js';
import type { Wire } from '../api-client.js';
import type { Session } from '../session.js';

export const LATEST = 'latest';

export function listSnapshots(session: Session): Promise<Wire<SnapshotList>> {
  return session.call({
    http: ['GET', '/api/snapshots'],
    local: ({ snapshots }) => snapshots.list(),
  });
}

/** By its id, by the start of its id, or as `latest`. */
export async function findSnapshot(session: Session, name: string): Promise<Wire<SnapshotView>> {
  const { snapshots, latestId } = await listSnapshots(session);
  const wanted = name.trim().toLowerCase();
  const [match, other] = snapshots.filter(({ id }) =>
    wanted === LATEST ? id === latestId : wanted && id.toLowerCase().startsWith(wanted),
  );
  if (!match) {
    const hint =
      wanted === LATEST ? ' Name a safety snapshot, or one from elsewhere, by its id.' : '';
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

export function pathOf({ id }: { id: string }, rest = ''): string {
  return `/api/snapshots/${encodeURIComponent(id)}${rest}`;
}

/** @param against The id of another snapshot, or `live`. */
export function compare(session: Session, snapshot: { id: string }, against = 'live') {
  return session.call({
    http: ['GET', pathOf(snapshot, `/diff?against=${encodeURIComponent(against)}`)],
    local: ({ reader }) => reader.diff(snapshot.id, against),
  });
}
