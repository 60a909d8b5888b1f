import { mkdir, readFile, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { forEachLimited } from '../../base/concurrency.js';
import { CodedError, ignoring } from '../../base/errors.js';
import { linkOrCopy } from '../../base/io/durable.js';
import { diskSpace } from '../../base/io/free-space.js';
import { Progress, type ProgressHandle } from '../../base/progress.js';
import { RESERVE_BYTES } from '../../snapshots/capture/space-check.js';
import { announceIncoming, extractionOrder } from '../../snapshots/format/incoming.js';
import { MANIFEST_FILE, totalBytes } from '../../snapshots/format/manifest.js';
import {
  indexFiles,
  openSnapshot,
  type StoredFile,
  storedFiles,
  type StoredSnapshot,
} from '../../snapshots/format/stored-snapshot.js';
import { ignoringArchived } from '../destinations/errors.js';
import type { Identity } from './age.js';
import { type DescribedPiece, KEYFILE, parseDescription } from './description.js';
import { archivedError, vaultError } from './errors.js';
import { StoredObjects } from './listing.js';
import type { Point } from './points.js';
import { fileTasks, type Session } from './session.js';
import { type Slot, download, moveEach } from './transfer.js';

const LOCAL_FILES_IN_FLIGHT = 2;
/** A file's name has this ending until all of its pieces are there. */
const UNFINISHED = '~';

/** A point whose description has been decrypted and found genuine. */
export class OpenedPoint {
  /** The ids of the objects that were downloaded and found good. */
  readonly readObjects = new Set<string>();
  private readonly fetched = new Set<string>();
  private storedObjects?: StoredObjects;

  private constructor(
    private readonly session: Session,
    private readonly identity: Identity,
    readonly point: Point,
    private readonly files: Map<string, DescribedPiece[]>,
  ) {}

  static async open(session: Session, point: Point, identity: Identity): Promise<OpenedPoint> {
    if (point.fault) throw point.fault;
    const description = await point.file.open(session.run, identity);
    return new OpenedPoint(session, identity, point, parseDescription(description.toString()));
  }

  /**
   * Makes the empty `folder` an ordinary snapshot, not yet flushed. Resolves with its files.
   * @param localFolders Snapshots on this machine, whose files are linked rather than downloaded.
   */
  async fetchInto(folder: string, localFolders: string[] = []): Promise<string[]> {
    const wanted = storedFiles(await this.fetchManifest(folder));
    await this.linkLocal(folder, wanted, localFolders);
    await this.fetch(folder, wanted);
    return [...this.fetched].map((file) => join(folder, file));
  }

  /**
   * Downloads into the empty `folder` while `extract` reads it as an incoming snapshot. The outcome
   * is that of `extract`, which fails if the download does not bring what it needs.
   * @param paths With them, only what an extraction of these paths reads is fetched.
   */
  async fetchWhile<T>(
    folder: string,
    paths: string[] | undefined,
    extract: (progress: ProgressHandle) => Promise<T>,
  ): Promise<T> {
    const { session } = this;
    const snapshot = await this.fetchManifest(folder);
    if (paths) await this.fetch(folder, indexFiles(snapshot));
    const pieces = await this.prepare(
      folder,
      paths ? await fileTasks(session)('filesHolding', folder, paths) : extractionOrder(snapshot),
    );
    // The extraction keeps pace with the download, so only that is shown.
    const unshown = new Progress();
    session.progress.signal.addEventListener('abort', () => unshown.cancel());
    const endIncoming = await announceIncoming(folder);
    let downloadError: unknown;
    const downloading = this.receiveAll(folder, pieces)
      .catch((error: unknown) => (downloadError = error))
      .finally(endIncoming);
    try {
      return await extract(unshown.handle);
    } catch (error) {
      session.progress.cancel();
      // A download that failed shows to the extraction only as a missing file.
      throw downloadError ?? error;
    } finally {
      await downloading;
    }
  }

  /** The Cell's `.keyfile`, if it had one. It passes through `folder`, and does not stay there. */
  async keyfile(folder: string): Promise<Buffer | undefined> {
    if (!this.files.has(KEYFILE)) return undefined;
    await this.fetch(folder, [{ file: KEYFILE }]);
    return readFile(join(folder, KEYFILE)).finally(() => rm(join(folder, KEYFILE)));
  }

  private async fetchManifest(folder: string): Promise<StoredSnapshot> {
    await this.fetch(folder, [{ file: MANIFEST_FILE }]);
    return openSnapshot(folder);
  }

  private async fetch(folder: string, wanted: StoredFile[]): Promise<void> {
    await this.receiveAll(folder, await this.prepare(folder, wanted));
  }

  /** Resolves with the pieces that are still to be fetched, once the vault lists them and the disk has room. */
  private async prepare(folder: string, wanted: StoredFile[]): Promise<DescribedPiece[]> {
    const names = new Set(wanted.map(({ file }) => file).filter((file) => !this.fetched.has(file)));
    const pieces = [...names].flatMap((file) => this.piecesOf(file));
    const storedObjects = (this.storedObjects ??= await StoredObjects.of(this.session));
    const gone = pieces.find(({ objectId }) => storedObjects.copiesOf(objectId).length === 0);
    if (gone) throw vaultError('OBJECT_MISSING', gone.objectId);
    await assertRoom(folder, totalBytes(pieces));
    await makeParents(folder, [...names]);
    return pieces;
  }

  private async receiveAll(folder: string, pieces: DescribedPiece[]): Promise<void> {
    const received = new Map<string, number>();
    this.session.progress.begin('downloading', totalBytes(pieces));
    await moveEach(pieces, async (piece, slot) => {
      const { file } = piece;
      const path = join(folder, file);
      await this.receive(piece, path + UNFINISHED, slot);
      received.set(file, (received.get(file) ?? 0) + 1);
      if (received.get(file) !== this.piecesOf(file).length) return;
      await rename(path + UNFINISHED, path);
      this.fetched.add(file);
    });
  }

  /** Any copy will do that decrypts to the hash in the description. */
  private async receive(piece: DescribedPiece, path: string, slot: Slot): Promise<void> {
    const { session, identity } = this;
    let isArchived = false;
    for (const copy of this.storedObjects?.uncut(piece.objectId) ?? []) {
      const bytes = await download(session, copy, slot).catch(ignoringArchived);
      isArchived ||= bytes === null;
      if (
        bytes &&
        (await slot.compute(() => session.run('decryptPiece', bytes, identity, piece, path)))
      ) {
        this.readObjects.add(piece.objectId);
        return;
      }
    }
    throw isArchived ? archivedError(piece.objectId) : vaultError('OBJECT_DAMAGED', piece.objectId);
  }

  /** Each is hashed after it is linked: the vault may be wanted just because the local one is damaged. */
  private async linkLocal(folder: string, wanted: StoredFile[], localFolders: string[]) {
    const local = new Map<string | undefined, string>();
    for (const source of localFolders) {
      const snapshot = await openSnapshot(source).catch(() => undefined);
      for (const { file, sha256 } of snapshot ? storedFiles(snapshot) : [])
        if (sha256 && !local.has(sha256)) local.set(sha256, join(source, file));
    }
    await makeParents(
      folder,
      wanted.map(({ file }) => file),
    );
    await forEachLimited(wanted, LOCAL_FILES_IN_FLIGHT, async ({ file, sha256 }) => {
      const [source, path] = [local.get(sha256), join(folder, file)];
      if (!source) return;
      await linkOrCopy(source, path).catch(ignoring('ENOENT', 'EIO'));
      if ((await this.session.run('hashLocalFile', path)) === sha256) this.fetched.add(file);
      else await rm(path, { force: true });
    });
  }

  private piecesOf(file: string): DescribedPiece[] {
    const pieces = this.files.get(file);
    if (!pieces)
      throw vaultError('POINT_DAMAGED', `${this.point.id} lacks a file of its snapshot.`);
    return pieces;
  }
}

async function makeParents(folder: string, files: string[]): Promise<void> {
  for (const parent of new Set(files.map((file) => dirname(join(folder, file)))))
    await mkdir(parent, 0o700).catch(ignoring('EEXIST'));
}

async function assertRoom(folder: string, bytes: number): Promise<void> {
  const { freeBytes } = await diskSpace(folder);
  if (bytes + RESERVE_BYTES <= freeBytes) return;
  const detail = `the download needs ${bytes} bytes, and ${freeBytes} are free.`;
  throw new CodedError('failed', 'DISK_FULL', 'The disk is too full.', { detail });
}
