import { basename, join } from 'node:path';
import { CodedError } from '../errors.js';
import type { Artifact } from '../format/artifacts.js';
import { hashFile } from '../io/blocks.js';
import {
  copyDatabase,
  databaseBytes,
  integrityProblems,
  pinDatabase,
} from '../sqlite/database-file.js';
import { statThroughLink } from './live-file.js';

const AUTH_FILE = 'auth.sqlite';

/** Null if the Cell has no login database, or one that has never been written to. */
export async function saveAuthDatabase(path: string, folder: string): Promise<Artifact | null> {
  const stats = statThroughLink(path);
  if (!stats) return null;
  const [problem] = stats.size > 0 ? integrityProblems(path, 'quick') : [];
  if (problem) {
    throw new CodedError(
      'failed',
      'AUTH_DATABASE_CORRUPT',
      `${basename(path)} is damaged (${problem}). Move it away, then take or restore a snapshot.`,
    );
  }
  const db = pinDatabase(path);
  try {
    if (databaseBytes(db) === 0) return null;
    await copyDatabase(db, join(folder, AUTH_FILE));
  } finally {
    db.close();
  }
  return { file: AUTH_FILE, ...hashFile(join(folder, AUTH_FILE)) };
}
