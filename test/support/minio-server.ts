import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { eventually } from './eventually.js';

// Free of jest, so that the benchmark and the torture run share it.

const credentials = { accessKeyId: 'test-access-key', secretAccessKey: 'test-secret-key' };

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** A real S3 server on loopback, with one empty bucket, and the variables that lead to it. */
export async function launchMinio(directory: string, bucket: string) {
  const port = await freePort();
  const endpoint = `http://127.0.0.1:${port}`;
  const [data, certificates] = [join(directory, 'data'), join(directory, 'certificates')];
  const minio = spawn(
    'minio',
    ['server', data, '--address', `127.0.0.1:${port}`, '--certs-dir', certificates],
    {
      stdio: 'ignore',
      env: {
        PATH: process.env.PATH,
        HOME: directory,
        MINIO_ROOT_USER: credentials.accessKeyId,
        MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
        MINIO_UPDATE: 'off',
        MINIO_BROWSER: 'off',
        MINIO_CALLHOME_ENABLE: 'off',
      },
    },
  );
  await once(minio, 'spawn');
  const ended = once(minio, 'close');

  process.env.AWS_EC2_METADATA_DISABLED = 'true';
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const client = new S3Client({ endpoint, credentials, region: 'us-east-1', forcePathStyle: true });
  const stop = async () => {
    client.destroy();
    minio.kill('SIGKILL');
    await ended;
  };
  await eventually(() => client.send(new CreateBucketCommand({ Bucket: bucket }))).catch(
    async (error: unknown) => {
      await stop();
      throw error;
    },
  );

  const variables = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_EC2_METADATA_DISABLED: 'true',
  };
  return { client, port, variables, stop };
}
