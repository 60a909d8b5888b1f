import { z } from 'zod';
import { ignoring } from '../../engine/base/errors.js';
import type { Engine } from '../../engine/engine.js';
import { RESTORE_MESSAGE } from '../../engine/restore/index.js';
import type { Operation } from '../../engine/store/index.js';

export const answerSchema = z.object({ status: z.int(), body: z.unknown().optional() });
export type Answer = z.infer<typeof answerSchema>;

type Begun = Pick<Operation, 'kind' | 'subject' | 'startedAt'>;

interface Ending {
  answer: Answer;
  mayRepeat?: boolean;
}

function interrupted(detail: string): Answer {
  const error = 'The server stopped before the operation had ended';
  return { status: 500, body: { error, code: 'OPERATION_INTERRUPTED', detail } };
}

const WITHOUT_EFFECT: Ending = {
  answer: interrupted('It changed nothing. Send the request again.'),
  mayRepeat: true,
};

const UNKNOWN: Ending = {
  answer: interrupted('It may have taken effect. To run it again, use a new Idempotency-Key.'),
};

const EMPTY_REPORT = {
  dryRun: false,
  files: { added: [], changed: [], removed: [], unchanged: 0, bytes: 0 },
  originalNames: {},
  tables: [],
  rows: [],
  broughtAlong: [],
  conflicts: [],
};

/**
 * Works out the answer of an operation whose process died. Snapshots and restores leave proof of how
 * they ended. Of the others that is unknown, so their keys never run them a second time.
 */
export function endingOfInterrupted(
  { operation, route }: { operation: Begun; route: string },
  engine: Pick<Engine, 'snapshots' | 'restores'>,
): Promise<Ending> {
  if (route === 'POST /api/snapshots') return ofSnapshot(operation.subject ?? '', engine);
  if (operation.kind === 'restore') return ofRestore(operation, engine);
  return Promise.resolve(UNKNOWN);
}

async function ofSnapshot(id: string, { snapshots }: Pick<Engine, 'snapshots'>): Promise<Ending> {
  const body = await snapshots.get(id).catch(ignoring('SNAPSHOT_NOT_FOUND'));
  return body?.status === 'completed' ? { answer: { status: 201, body } } : WITHOUT_EFFECT;
}

async function ofRestore(
  { subject, startedAt }: Begun,
  engine: Pick<Engine, 'restores'>,
): Promise<Ending> {
  const { restores } = await engine.restores.list();
  // Restores run one at a time, and each is listed before it changes anything.
  const outcome = restores.findLast(
    (restore) => restore.snapshotId === subject && new Date(restore.startedAt) >= startedAt,
  );
  if (!outcome) return WITHOUT_EFFECT;
  const { status, scope, preRestoreSnapshotId } = outcome;
  if (status !== 'succeeded') return status === 'failed' ? WITHOUT_EFFECT : UNKNOWN;
  const report =
    scope === 'whole'
      ? { requiresRestart: true, applied: true, message: RESTORE_MESSAGE }
      : EMPTY_REPORT;
  const warnings = ['The restore is complete, but the server stopped before it stored the report.'];
  const body = { success: true, preRestoreSnapshotId, ...report, warnings };
  return { answer: { status: 200, body } };
}
