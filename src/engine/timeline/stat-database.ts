import { realpathSync, statSync } from 'node:fs';
import { unless } from '../errors.js';

/** SQLite keeps the log beside the file that a link leads to. Opening either would drop its locks. */
export function statDatabase(link: string) {
  const path = unless(['ENOENT'], () => realpathSync(link)) ?? link;
  const [database, log] = [path, `${path}-wal`].map((file) =>
    statSync(file, { throwIfNoEntry: false }),
  );
  return { database, log };
}
