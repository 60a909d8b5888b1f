import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import {
  AbortMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  ListMultipartUploadsCommand,
  NoSuchKey,
  paginateListObjectsV2,
  S3Client,
  S3ServiceException,
} from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import { CodedError, codeOf, messageOf } from '../../errors.js';
import { recoveryError } from '../bundle/recovery-errors.js';
import type { Destination, Download, S3Address, StoredObject } from './destination.js';

/** All parts but the last are equal, as some stores demand, and 10,000 hold the largest bundle. */
const PART_BYTES = 8 * 1024 * 1024;
const PARTS_IN_FLIGHT = 2;
const [CONNECT_TIMEOUT_MS, SILENCE_TIMEOUT_MS] = [10_000, 120_000];

export class S3Destination implements Destination {
  private readonly client: S3Client;

  constructor(private readonly address: S3Address) {
    // The notice concerns later releases of the SDK, and this one is pinned.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
    const { AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, AWS_REGION, AWS_DEFAULT_REGION } = process.env;
    const ownEndpoint = [AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL].some(Boolean);
    this.client = new S3Client({
      region: [AWS_REGION, AWS_DEFAULT_REGION, ownEndpoint ? 'us-east-1' : undefined].find(Boolean),
      forcePathStyle: address.pathStyle ?? ownEndpoint,
      // Many stores reject the SDK's newer checksum headers. Reading back checks more than they do.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: { connectionTimeout: CONNECT_TIMEOUT_MS, socketTimeout: SILENCE_TIMEOUT_MS },
    });
  }

  /** Only a write would show more than the listing that comes before it. */
  prepare(): Promise<void> {
    return Promise.resolve();
  }

  async list(): Promise<StoredObject[]> {
    const { bucket, prefix } = this.address;
    const query = { Bucket: bucket, Prefix: prefix, Delimiter: '/' };
    const objects = [];
    for await (const page of guarded(paginateListObjectsV2({ client: this.client }, query))) {
      for (const { Key = '', Size = 0 } of page.Contents ?? [])
        objects.push({ name: Key.slice(prefix.length), sizeBytes: Size });
    }
    return objects;
  }

  async read(name: string): Promise<Download | undefined> {
    const object = await this.client
      .send(new GetObjectCommand(this.locate(name)))
      .catch((error: unknown) => (error instanceof NoSuchKey ? undefined : unavailable(error)));
    if (!object) return undefined;
    // The SDK stops watching for silence once the headers have come.
    const body = object.Body as IncomingMessage;
    body.setTimeout(SILENCE_TIMEOUT_MS, () => body.destroy());
    return { sizeBytes: object.ContentLength ?? 0, content: guarded<Buffer>(body) };
  }

  /** S3 cannot rename, so the object has its name before the check. A failed upload aborts itself. */
  async store(...[name, content, check]: Parameters<Destination['store']>): Promise<void> {
    const params = { ...this.locate(name), Body: Readable.from(content, { objectMode: false }) };
    await new Upload({
      client: this.client,
      params,
      partSize: PART_BYTES,
      queueSize: PARTS_IN_FLIGHT,
    })
      .done()
      .catch(unavailable);
    if (check) await check(await this.read(name));
  }

  async remove(name: string): Promise<void> {
    await this.client.send(new DeleteObjectCommand(this.locate(name))).catch(unavailable);
  }

  async discard(name: string): Promise<void> {
    await this.remove(name);
    const { Bucket, Key } = this.locate(name);
    const { Uploads = [] } = await this.client
      .send(new ListMultipartUploadsCommand({ Bucket, Prefix: Key }))
      .catch(unavailable);
    for (const { UploadId } of Uploads.filter((upload) => upload.Key === Key)) {
      await this.client
        .send(new AbortMultipartUploadCommand({ Bucket, Key, UploadId }))
        .catch(unavailable);
    }
  }

  close(): void {
    this.client.destroy();
  }

  private locate(name: string) {
    return { Bucket: this.address.bucket, Key: this.address.prefix + name };
  }
}

async function* guarded<T>(source: AsyncIterable<T>): AsyncGenerator<T> {
  try {
    yield* source;
  } catch (error) {
    unavailable(error);
  }
}

/** What the store or the network says may name the bucket or the host, so only its code is passed on. */
function unavailable(error: unknown): never {
  if (error instanceof CodedError) throw error;
  const cause =
    error instanceof S3ServiceException
      ? `${error.name} (HTTP ${error.$metadata.httpStatusCode ?? 0})`
      : (codeOf(error) ?? messageOf(error));
  throw recoveryError('DESTINATION_UNAVAILABLE', cause);
}
