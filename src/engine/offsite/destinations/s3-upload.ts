import { Readable } from 'node:stream';
import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  HeadObjectCommand,
  type S3Client,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import type { Attempt, Body, Upload } from './backend.js';
import { DestinationUnavailable } from './errors.js';
import { tolerating, unavailable } from './s3-errors.js';

/** AWS refuses a put under Object Lock that has no Content-MD5. */
export async function payload(body: Body, attempt: Attempt) {
  return {
    ContentMD5: await body.md5(),
    ContentLength: body.sizeBytes,
    // It fails only when the attempt is given up, which ends the request as well.
    Body: Readable.from(body.send(attempt), { objectMode: false }).on('error', () => undefined),
  };
}

export class S3Upload implements Upload {
  private readonly parts: CompletedPart[] = [];
  private readonly sizes: number[] = [];

  constructor(
    private readonly client: S3Client,
    private readonly target: { Bucket: string; Key: string; UploadId: string | undefined },
  ) {}

  async writePart(index: number, body: Body, attempt: Attempt): Promise<void> {
    const part = { ...this.target, PartNumber: index + 1, ...(await payload(body, attempt)) };
    const { ETag } = await this.client
      .send(new UploadPartCommand(part), { abortSignal: attempt.signal })
      .catch(unavailable);
    this.parts[index] = { PartNumber: part.PartNumber, ETag };
    this.sizes[index] = body.sizeBytes;
  }

  async finish({ signal: abortSignal }: Attempt): Promise<void> {
    const whole = { ...this.target, MultipartUpload: { Parts: this.parts } };
    const joined = await this.client
      .send(new CompleteMultipartUploadCommand(whole), { abortSignal })
      .catch(tolerating(404));
    if (joined) return;
    // The upload is gone if an earlier try finished it and only its answer was lost.
    const found = await this.client
      .send(new HeadObjectCommand(this.target), { abortSignal })
      .catch(tolerating(404));
    if (found?.ContentLength !== this.sizes.reduce((sum, size) => sum + size))
      throw new DestinationUnavailable('NoSuchUpload (HTTP 404)', 'lasting');
  }

  async abort({ signal: abortSignal }: Attempt): Promise<void> {
    await this.client
      .send(new AbortMultipartUploadCommand(this.target), { abortSignal })
      .catch(tolerating(404));
  }
}
