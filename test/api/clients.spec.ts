import { execFile } from 'node:child_process';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, it } from '@jest/globals';
import { Offsite } from '../recovery/support.js';
import { tempDirectory } from '../support/cleanup.js';
import { cleanEnvironment, PROJECT_ROOT } from '../support/process.js';
import type { TestCell } from '../support/test-cell.js';
import { cellWithVault, newKey } from '../vault/support.js';
import { codeOn } from './support.js';

let cell: TestCell;
let document;
let folder: string;

beforeAll(async () => {
  cell = await cellWithVault(tempDirectory(), await newKey(), new Offsite().variables);
  document = (await cell.http.get('/docs-json')).body;
  folder = tempDirectory();
  symlinkSync(`${PROJECT_ROOT}node_modules`, join(folder, 'node_modules'));
});

const save = (name: string, text: string) => writeFileSync(join(folder, name), text);
const node = (...args: string[]) =>
  promisify(execFile)(process.execPath, args, {
    cwd: folder,
    env: cleanEnvironment({ RELAY_URL: cell.http.url }),
  }).catch((failure) => failure);

it('compiles and runs the manual’s typed client', async () => {
  save('package.json', '{"type":"module"}');
  save('relay-ops.json', JSON.stringify(document));
  save(
    'client.ts',
    `${codeOn('api.md', 'ts')}
    export async function typesOnly(path: { id: string }) {
      await api.POST('/api/snapshots/{id}/restore', { params: { path, query: { cancelTasks: true } } });
      await api.POST('/api/vaults/{name}/push', { params: { path: { name: 'default' } } });
      await api.POST('/api/snapshots', { body: { label: 'Before the deploy' } });
      // @ts-expect-error A task needs a title.
      await api.POST('/api/tasks', { body: {} });
    }`,
  );
  await node(
    'node_modules/openapi-typescript/bin/cli.js',
    'relay-ops.json',
    '-o',
    'relay-ops.d.ts',
  );
  const options = '--strict --skipLibCheck --module nodenext --target es2022 --types node';
  const compiled = await node(
    'node_modules/typescript/bin/tsc',
    ...options.split(' '),
    'client.ts',
  );
  expect(compiled.stdout).toBe('');
  const { stdout } = await node('client.js');
  const [{ task_id }] = cell.sql("SELECT task_id FROM agent_logs WHERE event = 'started'");
  expect(stdout).toBe(`${task_id} planned\n`);
});

it('keeps a migration that succeeds under the manual’s deploy script, and rolls back one that fails', async () => {
  const deploy = (table: string, code: number) =>
    node(
      ...[
        `${PROJECT_ROOT}docs/examples/deploy.mjs`,
        process.execPath,
        '--input-type=commonjs',
        '-e',
      ],
      `require('better-sqlite3')(process.argv[1]).exec('CREATE TABLE ${table} (id)').close();
       process.exit(${code})`,
      join(cell.root, 'relay.db'),
    );
  expect(await deploy('new_kept', 0)).toEqual({ stdout: expect.any(String), stderr: '' });
  expect(await deploy('new_broken', 1)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Rolled back'),
  });
  expect(cell.sql("SELECT name FROM sqlite_schema WHERE name GLOB 'new_*'")).toEqual([
    { name: 'new_kept' },
  ]);
});

/** What Swagger UI fills in for a schema. */
function sampleOf(schema) {
  if (schema.$ref) return sampleOf(document.components.schemas[schema.$ref.split('/').at(-1)]);
  const given = schema.example ?? schema.default ?? schema.enum?.[0];
  const [part] = schema.allOf ?? schema.oneOf ?? schema.anyOf ?? [];
  if (given !== undefined || part) return given ?? sampleOf(part);
  if (schema.items) return [sampleOf(schema.items)];
  if (schema.format === 'date-time') return new Date().toISOString();
  const fields = Object.entries(schema.properties ?? {});
  return (
    { string: 'string', boolean: true, integer: 0, number: 0 }[schema.type] ??
    Object.fromEntries(fields.map(([name, field]) => [name, sampleOf(field)]))
  );
}

it('answers every prefilled body of Swagger UI with success', async () => {
  const { http } = cell;
  const ids = {
    documents: (await http.upload('prices.txt', 'Rye 4.20')).body.id,
    projects: (await http.post('/api/projects', { name: 'Spring' })).body.id,
    tasks: (await http.post('/api/tasks', { title: 'Check' })).body.id,
    snapshots: (await http.post('/api/snapshots')).body.id,
    vaults: 'default',
  };
  await http.post('/api/recovery');
  const idFor = async (path) =>
    path.endsWith('/undo')
      ? (await http.get('/api/snapshots/restores')).body.restores[0].id
      : ids[path.split('/')[2]];
  const failures = [];
  let sent = 0;
  for (const [path, item] of Object.entries(document.paths)) {
    for (const [method, { requestBody }] of Object.entries(item)) {
      const media = requestBody?.content['application/json'];
      // These name moments of the timeline, which only their caller knows.
      if (!media || !path.startsWith('/api/') || /timeline\/(snapshots|previews)|revert/.test(path))
        continue;
      const examples = Object.values(media.examples ?? {}).map(({ value }) => value);
      for (const body of examples.length > 0 ? examples : [sampleOf(media.schema)]) {
        const address = path.replace(/\{\w+\}/, await idFor(path));
        // A schedule that is switched on would start work beside the next example.
        const idle = body.enabled ? { ...body, enabled: false } : body;
        const answer = await http.send(method.toUpperCase(), address, idle);
        sent++;
        if (answer.status >= 300) failures.push([method, path, body, answer.body]);
      }
    }
  }
  expect(failures).toEqual([]);
  expect(sent).toBeGreaterThan(25);
  expect((await http.get('/api/snapshots/restores')).body.restores).toContainEqual(
    expect.objectContaining({ snapshotId: ids.snapshots, scope: 'whole', status: 'succeeded' }),
  );
});
