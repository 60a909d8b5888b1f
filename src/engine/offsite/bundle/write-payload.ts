import { createHash } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { gzipMember } from '../../archive/gzip.js';
import { END_MEMBER } from '../../archive/part-writer.js';
import { plainFileHeader, tarHeader, tarPadding } from '../../archive/tar-format.js';
import { toCodedError } from '../../errors.js';
import { extractDatabase } from '../../format/extract-database.js';
import { type Artifact, totalBytes } from '../../format/manifest.js';
import { streamStored } from '../../format/stored-file.js';
import { scratchPath } from '../../io/durable.js';
import type { Progress } from '../../progress.js';
import type { BundleIdentity } from './bundle-name.js';
import { type Description, MEMBERS, PAYLOAD_FORMAT, SNAPSHOT_DIRECTORY } from './payload-format.js';
import type { PayloadPlan } from './payload-plan.js';

/** Unlike `gzipMember`, it works in the background while this thread hashes and encrypts. */
const compress = promisify(gzip);
const MEMBERS_IN_FLIGHT = 3;
const MEMBER_OVERHEAD_BYTES = 1024;

type Bytes = Iterable<Buffer> | AsyncIterable<Buffer>;

/** Streams a snapshot as a bundle's plaintext: a tar in many gzip members. For worker threads only. */
export class PayloadWriter {
  private readonly time: Date;

  constructor(
    private readonly plan: PayloadPlan,
    private readonly identity: BundleIdentity,
    private readonly progress: Progress,
  ) {
    this.time = new Date(identity.createdAt);
  }

  async *write(secretRoot: Buffer | undefined): AsyncGenerator<Buffer> {
    yield* this.json(MEMBERS.description, {
      format: PAYLOAD_FORMAT,
      snapshotManifestVersion: 2,
      cellId: this.identity.cellId,
      snapshotId: this.identity.snapshotId,
      secretRoot: {
        present: !!secretRoot,
        sha256: secretRoot ? createHash('sha256').update(secretRoot).digest('hex') : null,
      },
    } satisfies Description);
    if (secretRoot) yield* this.member(MEMBERS.secretRoot, secretRoot.length, [secretRoot]);
    yield this.directory(SNAPSHOT_DIRECTORY);

    const database = yield* this.database();
    const auth = yield* this.auth();
    const files = yield* this.files();
    // Last, because the hash of the joined parts is known only now.
    yield* this.json(MEMBERS.manifest, this.relayManifest({ database, files, auth }));
    yield END_MEMBER;
  }

  private async *database() {
    const { snapshot, manifest } = this.plan;
    const copy = scratchPath(dirname(snapshot.folder), 'database');
    try {
      await extractDatabase(snapshot, copy).catch((error: unknown) => {
        throw toCodedError(error);
      });
      const content = streamStored(dirname(copy), { file: basename(copy) });
      return yield* this.member(MEMBERS.database, manifest.dbSizeBytes, content);
    } finally {
      await rm(copy, { force: true });
    }
  }

  private async *auth() {
    const { auth } = this.plan.manifest.artifacts;
    if (!auth) return null;
    const content = streamStored(this.plan.snapshot.folder, auth);
    return yield* this.member(MEMBERS.auth, auth.sizeBytes, content);
  }

  private files() {
    const { sizeBytes, content } = this.plan.files;
    // Relay's tar library takes an archive without entries for a damaged one.
    const opening = sizeBytes === END_MEMBER.length ? this.directory('uploads') : Buffer.alloc(0);
    async function* joined() {
      yield opening;
      yield* content;
    }
    return this.member(MEMBERS.files, opening.length + sizeBytes, joined());
  }

  /** Relay refuses any key that it does not know. */
  private relayManifest(artifacts: Record<'database' | 'files' | 'auth', Artifact | null>) {
    const { manifest, dirStats } = this.plan;
    return {
      version: 2,
      timestamp: manifest.timestamp,
      label: manifest.label,
      type: manifest.type,
      cellId: this.identity.cellId,
      relayVersion: manifest.relayVersion,
      schemaContractVersion: manifest.schemaContractVersion,
      includedDirs: Object.keys(dirStats),
      excludedDirs: manifest.excludedDirs,
      dirStats,
      artifacts,
      dbSizeBytes: manifest.dbSizeBytes,
      filesSizeBytes: totalBytes(Object.values(dirStats)),
      totalSizeBytes: totalBytes(Object.values(artifacts)),
    };
  }

  private json(path: string, value: object) {
    const text = Buffer.from(JSON.stringify(value, null, 2));
    return this.member(path, text.length, [text]);
  }

  private directory(path: string): Buffer {
    const mtimeUs = this.time.getTime() * 1000;
    return gzipMember(tarHeader({ path, type: 'directory', size: 0, mode: 0o700, mtimeUs }), true);
  }

  /** Writes one file of the tar, and returns its entry for the manifest. */
  private async *member(path: string, sizeBytes: number, content: Bytes) {
    const digest = createHash('sha256');
    yield gzipMember(plainFileHeader(path, sizeBytes, this.time), true);
    const level = path === MEMBERS.files ? 0 : 1;
    const toMember = (piece: Buffer) => {
      digest.update(piece);
      this.progress.advance(piece.length);
      return compress(piece, { level, chunkSize: piece.length + MEMBER_OVERHEAD_BYTES });
    };
    const pieces = Readable.from(content, { highWaterMark: 1 });
    yield* pieces.map(toMember, { concurrency: MEMBERS_IN_FLIGHT }) as AsyncIterable<Buffer>;
    yield gzipMember(tarPadding(sizeBytes), true);
    return { file: basename(path), sizeBytes, sha256: digest.digest('hex'), required: true };
  }
}
