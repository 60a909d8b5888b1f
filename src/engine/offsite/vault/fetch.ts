import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { CodedError, hasCode } from '../../base/errors.js';
import { syncPaths } from '../../base/io/durable.js';
import { isOwnFormat } from '../../snapshots/format/manifest.js';
import { openSnapshot } from '../../snapshots/format/stored-snapshot.js';
import type { OffsiteParts } from '../target.js';
import { choosePoint, type PointChoice } from './choose.js';
import { vaultError } from './errors.js';
import { readIdentityFile } from './identity-file.js';
import { lineTag, trustingUntil } from './points.js';
import { type Session, type Vault, withSession } from './session.js';

export interface FetchOrder extends PointChoice {
  identityFile: string;
  /** Hides what was stored later. */
  trustUntil?: number;
}

export interface FetchReport {
  /** It is the local snapshot's id. */
  id: string;
  point: string;
  createdAt: Date;
  downloadedBytes: number;
  warnings: string[];
}

/** Makes a point an ordinary snapshot of this Cell, from what is here and what is not. */
export async function fetchPoint(
  parts: OffsiteParts,
  vault: Vault,
  order: FetchOrder,
): Promise<FetchReport> {
  const { snapshots } = parts;
  const made: { report?: FetchReport } = {};
  await snapshots
    .add(
      (folder, progress) =>
        withSession(vault, { ...parts, progress }, async (session) => {
          const trusted = await trustingUntil(session, order.trustUntil);
          made.report = await fill(parts, trusted.session, folder, order);
          made.report.warnings.push(...trusted.warnings);
        }),
      { kind: 'vault-fetch', imported: true },
    )
    .catch(async (error: unknown) => {
      if (!made.report || !hasCode(error, 'SNAPSHOT_EXISTS')) throw error;
      const { id } = made.report;
      if ((await snapshots.verify(id)).ok) return;
      const detail = `delete it first, with: relay-ops snapshot delete ${id}`;
      throw new CodedError(
        'invalid',
        'SNAPSHOT_DAMAGED',
        'The point’s snapshot is here, but damaged.',
        { detail },
      );
    });
  return made.report as FetchReport;
}

async function fill(
  { snapshots, writer }: OffsiteParts,
  session: Session,
  folder: string,
  order: FetchOrder,
) {
  const identity = await readIdentityFile(session.run, order.identityFile);
  const ownLineage = lineTag(writer.lineage);
  const { opened, warnings } = await choosePoint(session, identity, order, ownLineage);
  await mkdir(folder, 0o700);
  const files = await opened.fetchInto(folder, await snapshots.folders());
  await syncPaths(new Set([...files, ...files.map((file) => dirname(file))]));
  const { manifest } = await openSnapshot(folder);
  if (!isOwnFormat(manifest))
    throw vaultError('POINT_DAMAGED', 'it holds no snapshot of this program.');
  const { downloadedBytes } = session.traffic;
  return {
    id: manifest.id,
    point: opened.point.id,
    createdAt: new Date(opened.point.createdAt),
    downloadedBytes,
    warnings,
  };
}
