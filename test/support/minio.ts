import { cleanUp, tempDirectory } from './cleanup.js';
import { launchMinio } from './minio-server.js';

/** A MinIO that ends with the test, or with the file if it is started in `beforeAll`. */
export async function startMinio(bucket: string) {
  const minio = await launchMinio(tempDirectory(), bucket);
  cleanUp(minio.stop);
  return minio;
}
