import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { CreateBucketCommand, PutBucketVersioningCommand } from '@aws-sdk/client-s3';
import { beforeAll, expect, it } from '@jest/globals';
import { parseAddress } from '../../src/engine/offsite/destinations/address.js';
import { withDestination } from '../../src/engine/offsite/destinations/destination.js';
import { FussyStore } from '../recovery/fussy-store.js';
import { tempDirectory } from '../support/cleanup.js';
import { startMinio } from '../support/minio.js';
import { describeWithProgram } from '../support/optional.js';
import { startCell } from '../support/test-cell.js';
import { useVariables } from '../support/variables.js';
import { blockUnder } from './manual.js';
import { check, newKey, push, verdictOf } from './support.js';

async function addAppendOnly(destination: string, variables = {}) {
  const [cell, { recipient }] = [await startCell(), await newKey()];
  const flags = ['--destination', destination, '--recipient', recipient, '--append-only'];
  return { cell, ...(await cell.run(['vault', 'add', 'default', ...flags], variables)) };
}

it('an ordinary folder is no append-only vault', async () => {
  const { cell, stdout, stderr } = await addAppendOnly(tempDirectory());

  expect(stdout + stderr).toContain('At risk: Vault default is meant to be append-only');
  expect((await verdictOf(cell)).reasons).toEqual(['VAULT_NOT_APPEND_ONLY']);
});

describeWithProgram('minio')('an append-only vault', () => {
  describeWithProgram('mc')('on MinIO', () => {
    let minio, home: string, variables;
    const manuals = blockUnder('On MinIO and other stores').replaceAll(':::backups', ':::*');

    function mc(step: string) {
      const { AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: secret } = minio.variables;
      const MC_HOST_store = `http://${id}:${secret}@127.0.0.1:${minio.port}`;
      const env = { PATH: process.env.PATH, HOME: home, MC_HOST_store };
      return promisify(execFile)('mc', ['admin', ...step.split(' ')], { cwd: home, env });
    }

    function usePolicy(change?) {
      const policy = JSON.parse(manuals);
      change?.(policy.Statement.at(-1));
      writeFileSync(join(home, 'policy.json'), JSON.stringify(policy));
      return mc('policy create store append policy.json');
    }

    const tryToDestroy = (bucket: string, endpoint?: string) =>
      withDestination(parseAddress(`s3://${bucket}`, { endpoint }), (destination) =>
        destination.tryToDestroy('test', Buffer.from('test')),
      );

    beforeAll(async () => {
      [minio, home] = [await startMinio('plain'), tempDirectory()];
      const [Bucket, VersioningConfiguration] = ['versioned', { Status: 'Enabled' as const }];
      await minio.client.send(new CreateBucketCommand({ Bucket }));
      await minio.client.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration }));
      await mc('user add store host host-secret');
      await usePolicy();
      await mc('policy attach store append --user host');
      const host = { AWS_ACCESS_KEY_ID: 'host', AWS_SECRET_ACCESS_KEY: 'host-secret' };
      useVariables((variables = { ...minio.variables, ...host }));
    });

    const mayDelete = (put) => void (put.Action.push('s3:DeleteObject'), delete put.Condition);
    const mayNameVersions = (put) => void delete put.Condition;

    it.each([
      ['versioned', undefined, undefined],
      ['plain', 'overwrite', undefined],
      ['versioned', 'overwrite', mayNameVersions],
    ])('in a %s bucket can be destroyed by: %s', async (bucket, destruction, change) => {
      await usePolicy(change);
      expect(await tryToDestroy(bucket)).toBe(destruction);
    });

    it.each([
      [undefined, undefined],
      ['delete', mayDelete],
    ])(
      'whose store wants If-None-Match, as AWS does, can be destroyed by: %s',
      async (destruction, change) => {
        await usePolicy(change);
        const store = await new FussyStore(minio.port).start();
        store.meddle = ({ method, headers }) =>
          method === 'PUT' && !headers['if-none-match'] ? 403 : undefined;
        expect(await tryToDestroy('plain', store.endpoint)).toBe(destruction);
      },
    );

    it('turns the verdict when a check finds the policy loosened, until it is tight again', async () => {
      await usePolicy();
      const { cell } = await addAppendOnly('s3://versioned/cell', variables);
      await push(cell);
      expect((await verdictOf(cell)).reasons).toEqual([]);

      await usePolicy(mayNameVersions);
      expect((await check(cell)).problems).toMatchObject([{ code: 'VAULT_NOT_APPEND_ONLY' }]);
      expect((await verdictOf(cell)).reasons).toEqual(['VAULT_NOT_APPEND_ONLY']);

      await usePolicy();
      await check(cell);
      expect((await verdictOf(cell)).reasons).toEqual([]);
    });
  });
});
