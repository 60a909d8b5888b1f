import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { basename, join } from 'node:path';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { gzipMember } from '../../archive/gzip.js';
import { END_MEMBER } from '../../archive/part-writer.js';
import { plainFileHeader, tarHeader, tarPadding } from '../../archive/tar-format.js';
import { hasCode, toCodedError } from '../../errors.js';
import { hashed } from '../../io/hashing.js';
import type { Progress } from '../../progress.js';
import { readDatabaseImage } from '../../format/database-image.js';
import { joinedArchiveBytes, readJoinedArchive } from '../../format/joined-archive.js';
import { type Artifact, totalBytes } from '../../format/manifest.js';
import { artifactDamaged, artifactMissing } from '../../format/stored-snapshot.js';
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
    const { file } = snapshot.database;
    const image = fromSnapshot(file, readDatabaseImage(snapshot));
    const written = yield* this.member(MEMBERS.database, manifest.dbSizeBytes, image);
    if (written.sha256 !== manifest.dbSha256) throw artifactDamaged(file);
    return written;
  }

  private async *auth() {
    const { auth } = this.plan.manifest.artifacts;
    if (!auth) return null;
    const content = checked(auth, createReadStream(join(this.plan.snapshot.folder, auth.file)));
    return yield* this.member(MEMBERS.auth, auth.sizeBytes, content);
  }

  private files() {
    const { snapshot, parts } = this.plan;
    // Relay's tar library takes an archive without entries for a damaged one.
    const opening = parts.length === 0 ? this.directory('uploads') : Buffer.alloc(0);
    async function* joined() {
      yield opening;
      for (const part of parts) {
        for await (const piece of checked(part, readJoinedArchive(snapshot.folder, [part])))
          if (piece !== END_MEMBER) yield piece;
      }
      yield END_MEMBER;
    }
    return this.member(MEMBERS.files, opening.length + joinedArchiveBytes(parts), joined());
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

/** Passes a file of the snapshot on, and throws at its end unless it is what the manifest says. */
async function* checked({ file, sha256 }: Omit<Artifact, 'sizeBytes'>, content: Bytes) {
  const digest = createHash('sha256');
  yield* hashed(fromSnapshot(file, content), digest);
  if (digest.digest('hex') !== sha256) throw artifactDamaged(file);
}

/** Codes a failure to read `file`, so that it does not pass for a fault of the destination. */
async function* fromSnapshot(file: string, content: Bytes) {
  try {
    yield* content;
  } catch (error) {
    throw hasCode(error, 'ENOENT') ? artifactMissing(file) : toCodedError(error);
  }
}
