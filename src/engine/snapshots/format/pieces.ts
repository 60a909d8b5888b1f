import { ftruncateSync, truncateSync } from 'node:fs';
import { archiveInvalid } from '../../base/archive/byte-reader.js';
import type { Entry } from '../../base/archive/entry.js';
import { gzipMember, unpackMember } from '../../base/archive/gzip.js';
import { forEachLimited } from '../../base/concurrency.js';
import { asBuffer, withFile, writeAll, writeSparse } from '../../base/io/blocks.js';
import { Progress, type ProgressHandle } from '../../base/progress.js';
import { FRAME_HEADER_BYTES, WAL_HEADER_BYTES } from '../../base/sqlite/wal-file.js';
import { steps, STEPS_IN_FLIGHT } from '../../base/workers/steps.js';
import type { Part, Piece, StoredDatabase } from './artifacts.js';
import type * as Self from './pieces.js';
import { readStored, storeFile } from './stored-file.js';
import type { StoredSnapshot } from './stored-snapshot.js';

const step = steps<typeof Self>('engine/snapshots/format/pieces.js');

export const PIECE_BYTES = 8 * 1024 * 1024;

/** The buffer may only be used within one synchronous call, so that a thread needs just this one. */
export const pieceBuffer = Buffer.allocUnsafeSlow(PIECE_BYTES);

export function isGzipped({ file }: Piece): boolean {
  return file.endsWith('.gz');
}

export function piecesBytes(pieces: Piece[]): number {
  return pieces.reduce((sum, { contentBytes }) => sum + contentBytes, 0);
}

export function storePiece(folder: string, content: Uint8Array, compress: boolean): Piece {
  const stored = compress
    ? storeFile(folder, gzipMember(asBuffer(content)), 'gz')
    : storeFile(folder, content, 'raw');
  return { ...stored, contentBytes: content.length };
}

/** Reads and checks a piece's content. The result may lie in `spare`. */
export function readPiece(folder: string, piece: Piece, spare?: Buffer): Buffer {
  const stored = readStored(folder, piece, spare);
  const content = isGzipped(piece) ? unpackMember(stored, piece.contentBytes) : stored;
  if (content.length !== piece.contentBytes) throw archiveInvalid('a piece has the wrong length');
  return content;
}

/** Writes a piece at each of `positions` in a file that has its full length, but is empty there. */
export function writePiece(
  folder: string,
  piece: Piece,
  path: string,
  positions: number[],
  handle?: ProgressHandle,
): void {
  const content = readPiece(folder, piece, pieceBuffer);
  const progress = new Progress(handle);
  withFile(path, 'r+', (fd) => {
    for (const position of positions) {
      writeSparse(fd, content, position);
      progress.advance(content.length);
    }
  });
}

/** A large file or a database: `pieces` joined, the pages of `log` laid over them, and cut to `size`. */
export interface PiecedContent {
  size: number;
  pieces: Piece[];
  log?: PageLog;
}

/** A write-ahead log. Each piece holds whole frames, and the first has the log's header before them. */
interface PageLog {
  pageSize: number;
  pieces: Piece[];
}

/** A manifest from elsewhere could otherwise have any number of zeros written. */
function checked(content: PiecedContent): PiecedContent {
  const { size, pieces, log } = content;
  const addsUp = log
    ? size <= piecesBytes([...pieces, ...log.pieces])
    : size === piecesBytes(pieces);
  if (!addsUp) throw archiveInvalid('the pieces of a file do not add up');
  return content;
}

export function contentOfDatabase(
  { pageSize, base, log }: StoredDatabase,
  size: number,
): PiecedContent {
  return checked({ size, pieces: base, log: log && { pageSize, pieces: log.pieces } });
}

/** Gives the content of any large file of `parts`. */
export function pieceFinder(parts: Part[]): (entry: Entry) => PiecedContent {
  const all = parts.flatMap(({ pieces = [], database }) =>
    database ? [...database.base, ...(database.log?.pieces ?? [])] : pieces,
  );
  const byName = new Map<string, Piece>(all.map((piece) => [piece.file, piece]));
  const find = (name: string) => {
    const piece = byName.get(name);
    if (!piece) throw archiveInvalid('a piece of a file is not in its manifest');
    return piece;
  };
  return ({ size, pieces = [], log }) =>
    checked({
      size,
      pieces: pieces.map(find),
      log: log && { ...log, pieces: log.pieces.map(find) },
    });
}

/** The pages in one piece of a log, in order, each with its position in the database. */
export function readFrames(folder: string, { pageSize, pieces }: PageLog, piece: Piece) {
  const frameBytes = FRAME_HEADER_BYTES + pageSize;
  const bytes = readPiece(folder, piece, pieceBuffer).subarray(
    piece === pieces[0] ? WAL_HEADER_BYTES : 0,
  );
  if (bytes.length % frameBytes !== 0) throw archiveInvalid('a database’s log is not valid');
  return Array.from({ length: bytes.length / frameBytes }, (_, number) => {
    const frame = bytes.subarray(number * frameBytes, (number + 1) * frameBytes);
    return {
      position: (frame.readUInt32BE() - 1) * pageSize,
      page: frame.subarray(FRAME_HEADER_BYTES),
    };
  });
}

/** The content from front to back, for a reader that has no file to build it in. */
export function* readInOrder(
  folder: string,
  { size, pieces, log }: PiecedContent,
): Generator<Buffer> {
  const logged = (log?.pieces ?? []).map((piece) => {
    const read = () => (log ? readFrames(folder, log, piece) : []);
    return { read, positions: read().map(({ position }) => position) };
  });
  for (let start = 0, number = 0; start < size; number++) {
    const piece = pieces[number];
    const whole = piece ? readPiece(folder, piece) : Buffer.alloc(PIECE_BYTES);
    const stretch = whole.subarray(0, size - start);
    const touches = (position: number) =>
      position < start + stretch.length && position + (log?.pageSize ?? 0) > start;
    for (const { read } of logged.filter(({ positions }) => positions.some(touches))) {
      for (const { position, page } of read().filter((frame) => touches(frame.position)))
        page.copy(stretch, Math.max(position - start, 0), Math.max(start - position, 0));
    }
    start += stretch.length;
    yield stretch;
  }
}

/** Makes the new file `path`, with each piece checked. It is not yet flushed. */
export async function writePieced(
  snapshot: StoredSnapshot,
  content: PiecedContent,
  path: string,
  progress?: Progress,
): Promise<void> {
  const { size, pieces, log } = content;
  await joinPieces(snapshot, pieces, path, progress);
  if (!log) return;
  // The database may have shrunk with no page in its log.
  truncateSync(path, size);
  for (const piece of log.pieces)
    await snapshot.reading(piece.file, () => writeLog(snapshot.folder, content, path, [piece]));
}

/** Lays these pieces of the content's log over `path`. Returns the positions of their pages. */
export function writeLog(
  folder: string,
  { log, size }: PiecedContent,
  path: string,
  pieces = log?.pieces ?? [],
): number[] {
  if (!log) return [];
  return withFile(path, 'r+', (fd) => {
    const positions = pieces.flatMap((piece) =>
      readFrames(folder, log, piece).map(({ position, page }) => {
        if (position >= 0 && position < size) writeAll(fd, page, position);
        return position;
      }),
    );
    ftruncateSync(fd, size);
    return positions;
  });
}

async function joinPieces(
  { folder, reading }: StoredSnapshot,
  pieces: Piece[],
  path: string,
  progress?: Progress,
): Promise<void> {
  // A sparse file repeats one piece of zeros, which is unpacked once.
  const uses = new Map<string, { piece: Piece; positions: number[] }>();
  let size = 0;
  for (const piece of pieces) {
    if (!uses.get(piece.file)?.positions.push(size))
      uses.set(piece.file, { piece, positions: [size] });
    size += piece.contentBytes;
  }
  withFile(path, 'wx', (fd) => ftruncateSync(fd, size));
  await forEachLimited(uses.values(), STEPS_IN_FLIGHT, ({ piece, positions }) =>
    reading(piece.file, () => step('writePiece', folder, piece, path, positions, progress?.handle)),
  );
}
