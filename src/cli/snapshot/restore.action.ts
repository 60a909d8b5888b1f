import { createInterface } from 'node:readline';
import { CodedError } from '../../engine/errors.js';
import { print, printable } from '../output.js';
import type { Session } from '../session.js';
import { compare, findSnapshot, pathOf } from './find-snapshot.js';
import { describeDiff, nameOf } from './snapshot-text.js';

const PREVIEW_PATHS = 15;

export async function restore(
  session: Session,
  name: string,
  flags: { yes?: boolean; json?: boolean },
): Promise<void> {
  const { rescue } = session;
  const snapshot = await findSnapshot(session, name);
  // With --json, standard output holds the result alone.
  const talk = flags.json ? process.stderr : process.stdout;
  if (rescue)
    talk.write(
      `The database cannot be used (${printable(rescue.damage)}). Its files will be set aside.\n`,
    );

  if (!flags.yes) {
    const preview = await compare(session, snapshot);
    talk.write(
      `Restoring ${nameOf(snapshot)} changes this:\n${describeDiff(preview, 'NOW', PREVIEW_PATHS)}\n`,
    );
    if (!(await confirmed('A safety snapshot is taken first. Restore? [y/N] ', talk))) {
      throw new CodedError(
        'invalid',
        'NOT_CONFIRMED',
        'Nothing was changed. Answer y, or pass --yes.',
      );
    }
  }

  const result = await session.showingProgress('restore', () =>
    session.call({
      http: ['POST', pathOf(snapshot, '/restore')],
      local: ({ restores }) => restores.restore(snapshot.id),
    }),
  );
  const setAsideIn = await rescue?.finish();
  print(flags, { ...result, setAsideIn }, ({ preRestoreSnapshotId, warnings = [] }) =>
    [
      `Restored ${nameOf(snapshot)}.`,
      rescue
        ? `The files as they were are in snapshot ${preRestoreSnapshotId}.`
        : `To undo it: relay-ops snapshot restore ${preRestoreSnapshotId}`,
      ...(setAsideIn ? [`The damaged database is in ${setAsideIn}.`] : []),
      ...warnings.map((warning) => `Warning: ${printable(warning)}`),
    ].join('\n'),
  );
}

/** The end of the input counts as no. */
async function confirmed(prompt: string, output: NodeJS.WriteStream): Promise<boolean> {
  const lines = createInterface({ input: process.stdin, output, prompt });
  lines.prompt();
  try {
    const answer = await lines[Symbol.asyncIterator]().next();
    return /^\s*y(es)?\s*$/i.test(String(answer.value));
  } finally {
    lines.close();
    if (!process.stdin.isTTY) output.write('\n');
  }
}
