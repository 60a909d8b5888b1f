import type { Readable } from 'node:stream';
import {
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  GetBucketVersioningCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListMultipartUploadsCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  type S3Client,
} from '@aws-sdk/client-s3';
import type { S3Address } from '../../base/address.js';
import type {
  Attempt,
  Backend,
  Body,
  Condition,
  Page,
  Range,
  StoredObject,
  Upload,
} from './backend.js';
import { DestinationUnavailable } from './errors.js';
import { S3Bucket } from './s3-client.js';
import { mayPass, statusOf, tolerating, unavailable } from './s3-errors.js';
import { tryToDestroy } from './s3-destruction.js';
import { payload, S3Upload } from './s3-upload.js';

const within = ({ signal }: Attempt) => ({ abortSignal: signal });

/** `GLACIER_IR` is read at once, like the rest. */
const ARCHIVE_CLASSES = ['GLACIER', 'DEEP_ARCHIVE'];
/** Intelligent-Tiering archives only what has not been read for at least this long. */
const TIERING_AGE_MS = 90 * 86_400_000;

function storageOf(storageClass = '', storedAt = new Date()): Pick<StoredObject, 'storage'> {
  if (ARCHIVE_CLASSES.includes(storageClass)) return { storage: 'archive' };
  const isOld = Date.now() - storedAt.getTime() >= TIERING_AGE_MS;
  return storageClass === 'INTELLIGENT_TIERING' && isOld ? { storage: 'tiered' } : {};
}

export class S3Backend implements Backend {
  /** 10,000 such parts hold the largest bundle. */
  readonly partBytes = 8 * 1024 * 1024;
  /** A download that nobody reads would keep its connection, and with it the process. */
  private readonly downloads = new Set<Readable>();

  private constructor(
    private readonly bucket: S3Bucket,
    private readonly client: S3Client,
    private readonly address: S3Address,
  ) {}

  static async open(address: S3Address): Promise<S3Backend> {
    const { bucket, client } = await S3Bucket.open(address);
    return new S3Backend(bucket, client, address);
  }

  /** Only a write would show more than a listing does. */
  prepare(): Promise<void> {
    return Promise.resolve();
  }

  async list(prefix: string, cursor: string | undefined, attempt: Attempt): Promise<Page> {
    const { Bucket, Key: Prefix } = this.locate(prefix);
    const query = { Bucket, Prefix, Delimiter: '/', ContinuationToken: cursor };
    const page = await this.client
      .send(new ListObjectsV2Command(query), within(attempt))
      .catch(unavailable);
    const objects = (page.Contents ?? []).map(
      ({ Key = '', Size = 0, LastModified, StorageClass }) => ({
        name: Key.slice(this.address.prefix.length),
        sizeBytes: Size,
        modifiedAt: LastModified?.getTime() ?? Date.now(),
        ...storageOf(StorageClass, LastModified),
      }),
    );
    // Part of a listing would hide the newest points from a restore, and their objects' use from a prune.
    if (page.IsTruncated && [undefined, '', cursor].includes(page.NextContinuationToken))
      throw new DestinationUnavailable('the store cuts its listings short', 'lasting');
    const folders = (page.CommonPrefixes ?? []).map(({ Prefix: folder = '' }) =>
      folder.slice(this.address.prefix.length, -1),
    );
    return { objects, folders, cursor: page.NextContinuationToken };
  }

  async stat(name: string, attempt: Attempt): Promise<StoredObject | undefined> {
    const found = await this.client
      .send(new HeadObjectCommand(this.locate(name)), within(attempt))
      .catch(tolerating(404));
    if (!found) return undefined;
    const { ContentLength = 0, LastModified, StorageClass = '', ArchiveStatus } = found;
    const isArchived = ArchiveStatus !== undefined || ARCHIVE_CLASSES.includes(StorageClass);
    return {
      name,
      sizeBytes: ContentLength,
      modifiedAt: LastModified?.getTime() ?? Date.now(),
      ...(isArchived && { storage: 'archive' }),
    };
  }

  async get(name: string, { start, end }: Range, attempt: Attempt) {
    const Range = start > 0 || end ? `bytes=${start}-${end ? end - 1 : ''}` : undefined;
    const object = await this.client
      .send(new GetObjectCommand({ ...this.locate(name), Range }), within(attempt))
      .catch(tolerating(404));
    if (!object) return undefined;
    const body = object.Body as Readable;
    this.downloads.add(body.once('close', () => this.downloads.delete(body)));
    if (Range && !object.ContentRange)
      throw new DestinationUnavailable('the store does not send ranges', 'lasting');
    const told = Number(object.ContentRange?.split('/')[1] ?? object.ContentLength);
    return {
      // A proxy that answers in chunks tells no length.
      sizeBytes: Number.isNaN(told) ? ((await this.stat(name, attempt))?.sizeBytes ?? 0) : told,
      version: object.ETag ?? '',
      content: guarded(body),
    };
  }

  async put(name: string, body: Body, condition: Condition, attempt: Attempt): Promise<boolean> {
    const send = async (IfNoneMatch?: string) => {
      const object = { ...this.locate(name), IfNoneMatch, ...(await payload(body, attempt)) };
      await this.client.send(new PutObjectCommand(object), within(attempt));
      return true;
    };
    if (condition === 'none') return send().catch(unavailable);
    if (this.bucket.takesConditions) {
      try {
        return await send('*');
      } catch (error) {
        if (statusOf(error) === 412) return false;
        if (![400, 501].includes(statusOf(error) ?? 0) || mayPass(error)) unavailable(error);
      }
    }
    if (condition === 'absent' && (await this.stat(name, attempt))) return false;
    await send().catch(unavailable);
    // A 400 has many causes. Only this success shows that the header was the one.
    this.bucket.takesConditions = false;
    return true;
  }

  async beginUpload(name: string, attempt: Attempt): Promise<Upload> {
    const { UploadId } = await this.client
      .send(new CreateMultipartUploadCommand(this.locate(name)), within(attempt))
      .catch(unavailable);
    return new S3Upload(this.client, { ...this.locate(name), UploadId });
  }

  /** S3 cannot rename, so an object has its name before its check. */
  draftName(name: string): string {
    return name;
  }

  publish(): Promise<void> {
    return Promise.resolve();
  }

  /** Google's store answers 404 for a missing key, where AWS answers 204. */
  async remove(name: string, attempt: Attempt): Promise<void> {
    await this.client
      .send(new DeleteObjectCommand(this.locate(name)), within(attempt))
      .catch(tolerating(404));
  }

  async removeUnfinished(name: string, attempt: Attempt): Promise<void> {
    const { Bucket, Key } = this.locate(name);
    const { Uploads = [] } = await this.client
      .send(new ListMultipartUploadsCommand({ Bucket, Prefix: Key }), within(attempt))
      .catch(unavailable);
    for (const { UploadId } of Uploads.filter((upload) => upload.Key === Key))
      await new S3Upload(this.client, { Bucket, Key, UploadId }).abort(attempt);
  }

  async keepsVersions(attempt: Attempt): Promise<boolean | undefined> {
    const versioning = await this.client
      .send(new GetBucketVersioningCommand({ Bucket: this.address.bucket }), within(attempt))
      .catch(tolerating(400, 403, 404, 405, 501));
    return versioning && versioning.Status === 'Enabled';
  }

  tryToDestroy(name: string, body: Body, attempt: Attempt) {
    return tryToDestroy(this.client, this.locate(name), body, attempt);
  }

  close(hasFailed: boolean): void {
    for (const body of this.downloads) body.destroy();
    if (hasFailed) this.bucket.dropClient();
  }

  private locate(name: string) {
    return { Bucket: this.address.bucket, Key: this.address.prefix + name };
  }
}

async function* guarded(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    yield* body;
  } catch (error) {
    unavailable(error);
  }
}
