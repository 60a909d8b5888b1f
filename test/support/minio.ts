import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { cleanUp, tempDirectory } from './cleanup.js';
import { eventually } from './eventually.js';

const credentials = { accessKeyId: 'test-access-key', secretAccessKey: 'test-secret-key' };

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** A real S3 server on loopback, with one empty bucket, and the variables that lead to it. */
export async function startMinio(bucket: string) {
  const port = await freePort();
  const endpoint = `http://127.0.0.1:${port}`;
  const minio = spawn(
    'minio',
    ['server', tempDirectory(), '--address', `127.0.0.1:${port}`, '--certs-dir', tempDirectory()],
    {
      stdio: 'ignore',
      env: {
        PATH: process.env.PATH,
        HOME: tempDirectory(),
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
  cleanUp(() => minio.kill('SIGKILL') && ended);

  process.env.AWS_EC2_METADATA_DISABLED = 'true';
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const client = new S3Client({ endpoint, credentials, region: 'us-east-1', forcePathStyle: true });
  cleanUp(() => client.destroy());
  await eventually(() => client.send(new CreateBucketCommand({ Bucket: bucket })));

  const variables = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_EC2_METADATA_DISABLED: 'true',
  };
  return { client, port, variables };
}
