import { fstatSync } from 'node:fs';
import { join } from 'node:path';
import { AUTH_DATABASE_FILE, DATABASE_FILE } from '../../base/cell-layout.js';
import { unless } from '../../base/errors.js';
import { hashOpenFile, readAt, sha256Hex, withFile } from '../../base/io/blocks.js';
import { storedFilesFor } from '../../snapshots/format/file-index.js';
import { MANIFEST_FILE } from '../../snapshots/format/manifest.js';
import { SCRIPT_FILES } from '../../snapshots/format/restore-script.js';
import { tidyPath } from '../../snapshots/format/select-entries.js';
import {
  artifactDamaged,
  artifactMissing,
  databaseFiles,
  openSnapshot,
  type StoredFile,
  storedFiles,
} from '../../snapshots/format/stored-snapshot.js';
import { KEYFILE, MAX_PIECE_BYTES, type Piece } from './description.js';

// These worker tasks choose the files of a snapshot that go to a vault, or come from one.

/** A piece, and the local file that holds it. */
export interface LocalPiece extends Piece {
  path: string;
}

/** All that a point of this snapshot holds. Only files whose hash is not on record are read. */
export async function piecesOf(folder: string, cellRoot?: string): Promise<LocalPiece[]> {
  const needed = [{ file: MANIFEST_FILE }, ...storedFiles(await openSnapshot(folder))];
  const pieces = needed.flatMap(
    (stored) => cut(stored, join(folder, stored.file)) ?? missing(stored.file),
  );
  for (const file of SCRIPT_FILES) pieces.push(...(cut({ file }, join(folder, file)) ?? []));
  if (cellRoot) pieces.push(...(cut({ file: KEYFILE }, join(cellRoot, KEYFILE)) ?? []));
  return pieces;
}

function cut({ file, sizeBytes, sha256 }: StoredFile, path: string): LocalPiece[] | undefined {
  if (sha256 && sizeBytes !== undefined && sizeBytes <= MAX_PIECE_BYTES)
    return [{ file, path, offset: 0, sizeBytes, sha256 }];
  return unless(['ENOENT'], () =>
    withFile(path, 'r', (fd) => {
      if (sha256 && hashOpenFile(fd).sha256 !== sha256) throw artifactDamaged(file);
      const { size } = fstatSync(fd);
      const buffer = Buffer.allocUnsafe(Math.min(size, MAX_PIECE_BYTES));
      return Array.from({ length: Math.ceil(size / MAX_PIECE_BYTES) || 1 }, (_, index) => {
        const offset = index * MAX_PIECE_BYTES;
        const bytes = readAt(fd, buffer, offset);
        return { file, path, offset, sizeBytes: bytes.length, sha256: sha256Hex(bytes) };
      });
    }),
  );
}

function missing(file: string): never {
  throw artifactMissing(file);
}

/** The stored files that an extraction of `typed` paths reads. `folder` has the manifest and the index. */
export async function filesHolding(folder: string, typed: string[]): Promise<StoredFile[]> {
  const snapshot = await openSnapshot(folder);
  const paths = typed.map(tidyPath);
  const files = await storedFilesFor(snapshot, paths);
  if (paths.includes(DATABASE_FILE)) files.push(...databaseFiles(snapshot));
  else if (paths.includes(AUTH_DATABASE_FILE) && snapshot.auth) files.push(snapshot.auth);
  return files;
}
