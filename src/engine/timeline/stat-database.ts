import { existsSync, realpathSync, statSync } from 'node:fs';

/** SQLite keeps the log beside the file that a link leads to. Opening either would drop its locks. */
export function statDatabase(link: string) {
  const path = existsSync(link) ? realpathSync.native(link) : link;
  const [database, log] = [path, `${path}-wal`].map((file) =>
    statSync(file, { throwIfNoEntry: false }),
  );
  return { database, log };
}
