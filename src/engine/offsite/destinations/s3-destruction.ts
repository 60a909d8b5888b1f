import {
  DeleteObjectCommand,
  HeadObjectCommand,
  PutObjectCommand,
  type S3Client,
} from '@aws-sdk/client-s3';
import type { Attempt, Body, Destruction } from './backend.js';
import { tolerating, unavailable } from './s3-errors.js';
import { payload } from './s3-upload.js';

/** How stores turn a request down, by a policy or a lock, or because they do not know it. */
const refused = tolerating(400, 403, 404, 405, 409, 412, 501);

/** What a bucket without versioning calls its one version. */
const NO_VERSION = 'null';

/**
 * Tries each request by which an object's bytes could be lost for good, and names the first that
 * worked. A request that only hides them behind a newer version or a delete marker does not count.
 */
export async function tryToDestroy(
  client: S3Client,
  object: { Bucket: string; Key: string },
  body: Body,
  attempt: Attempt,
): Promise<Destruction | undefined> {
  const options = { abortSignal: attempt.signal };
  const { VersionId = NO_VERSION } = await client
    .send(new HeadObjectCommand(object), options)
    .catch(unavailable);

  const overwrites = async (versionId?: string) => {
    const put = new PutObjectCommand({ ...object, ...(await payload(body, attempt)) });
    if (versionId) nameVersion(put, versionId);
    const answer = await client.send(put, options).catch(refused);
    return answer !== undefined && [NO_VERSION, VersionId].includes(answer.VersionId ?? NO_VERSION);
  };
  const remove = (version?: string) =>
    client.send(new DeleteObjectCommand({ ...object, VersionId: version }), options).catch(refused);

  if (await overwrites()) return 'overwrite';
  if (VersionId !== NO_VERSION && (await overwrites(VersionId))) return 'overwrite';
  if (await remove(VersionId)) return 'delete';
  const removed = await remove();
  return removed && !removed.DeleteMarker ? 'delete' : undefined;
}

/** MinIO lets a put name the version that it replaces. AWS does not, so its SDK has no field for that. */
function nameVersion(put: PutObjectCommand, versionId: string): void {
  put.middlewareStack.add(
    (next) => (args) => {
      (args.request as { query: Record<string, string> }).query.versionId = versionId;
      return next(args);
    },
    { step: 'build' },
  );
}
