import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import { Settings } from '../../src/engine/store/index.js';
import { installExamplePlugin } from '../plugins/example-plugin.js';
import { CellFolder } from '../support/cell-folder.js';
import { tempDirectory } from '../support/cleanup.js';
import { startCell } from '../support/test-cell.js';

const SECRET = 'hunter2-in-the-clear';
const TIMES = { created_at: 1, updated_at: 1 };

/** These are the columns that a clone looks at, in the tables that only Relay makes. */
const RELAYS_TABLES = `
  CREATE TABLE channel_configs (id TEXT PRIMARY KEY, config TEXT NOT NULL, status TEXT NOT NULL);
  CREATE TABLE channel_bindings (id TEXT PRIMARY KEY, status TEXT NOT NULL);
  CREATE TABLE publish_targets (id TEXT PRIMARY KEY, config TEXT NOT NULL);
  CREATE TABLE agent_messages (id TEXT PRIMARY KEY, status TEXT NOT NULL);
  CREATE TABLE environment_artifacts (id TEXT PRIMARY KEY, abs_path TEXT, preview TEXT);
  INSERT INTO channel_configs VALUES ('c', '{"botToken":"${SECRET}"}', 'active');
  INSERT INTO channel_bindings VALUES ('b', 'active');
  INSERT INTO publish_targets VALUES ('p', '{"repo":"site","githubToken":"${SECRET}"}');
  INSERT INTO agent_messages VALUES ('m', 'accepted');
  INSERT INTO environment_artifacts VALUES ('e', '/etc/agent.json', '${SECRET}');
  CREATE TABLE audit (was TEXT);
  CREATE TRIGGER keep_settings AFTER DELETE ON settings WHEN old.key <> 'old.token'
    BEGIN INSERT INTO audit VALUES (old.value); END;`;

async function busyCell() {
  const cell = await startCell();
  const db = new Database(cell.path('relay.db'));
  db.exec(RELAYS_TABLES).close();
  const settings = {
    'auth.apiKey': SECRET,
    'litellm.baseUrl': `https://proxy.example/v1?api_key=${SECRET}`,
    'github.connectionMethod': 'github-cli',
    'recovery.enabled': 'true',
    'runtime.maxTurns': '20',
    'old.token': SECRET.repeat(2000),
  };
  for (const [key, value] of Object.entries(settings))
    cell.insert('settings', { key, value, updated_at: 1 });
  cell.sql(`DELETE FROM settings WHERE key = 'old.token'`);

  const directories = { in: cell.path('outputs'), out: '/srv/site', up: `${cell.root}/../site` };
  for (const [id, working_directory] of Object.entries(directories))
    cell.insert('projects', { id, name: id, working_directory, ...TIMES });
  for (const status of ['completed', 'queued', 'running'])
    cell.insert('tasks', { id: status, title: status, status, ...TIMES });
  cell.insert('schedules', {
    id: 's',
    name: 's',
    prompt: 'p',
    cron_expression: '* * * * *',
    ...TIMES,
  });
  const delayed = { status: 'paused', resume_at: 1 };
  cell.insert('workflows', { id: 'w', name: 'w', definition: '{}', ...delayed, ...TIMES });
  const file = { filename: 'a.txt', original_name: 'a.txt', mime_type: 'text/plain', size: 5 };
  const paths = { in: cell.path('uploads/a.txt'), out: '/srv/site/a.txt' };
  for (const [id, storage_path] of Object.entries(paths))
    cell.insert('documents', { id, storage_path, status: 'ready', ...file, ...TIMES });

  installExamplePlugin(cell);
  cell.write('uploads/a.txt', 'lease');
  cell.write('outputs/report.txt', 'report');
  for (const path of [
    '.keyfile',
    '.env.local',
    'outputs/site/.env',
    'codex/auth.json',
    'relay.db.bak',
  ])
    cell.write(path, SECRET);
  new Database(cell.path('relay-auth.db')).exec(`CREATE TABLE s AS SELECT '${SECRET}'`).close();
  symlinkSync('report.txt', cell.path('outputs/near'));
  symlinkSync(cell.path('uploads'), cell.path('outputs/far'));
  await cell.http.put('/api/snapshots/settings', { include: ['.keyfile', 'codex'] });
  return cell;
}

const column = (cell, sql: string) => cell.sql(sql).map((row) => Object.values(row).join(' '));

describe('relay-ops clone', () => {
  it('makes a Cell of the present that has the content, no secret, and nothing that acts', async () => {
    const cell = await busyCell();
    const clone = new CellFolder(join(tempDirectory(), 'staging'));
    const { code, stdout, stderr } = await cell.run(['clone', '--to', clone.root], {
      RELAY_ALERT_URL: 'http://127.0.0.1:9/hook',
    });
    expect([code, stderr]).toEqual([0, '']);
    expect(stdout).toContain('2 queued or running task(s) cancelled');
    expect(stdout).toContain('customers’ content is still in it');
    expect(stdout).toContain(
      `env -u RELAY_ALERT_URL RELAY_STAGING=true relay-ops serve --port 3001 --data-dir ${clone.root}`,
    );

    const files = readdirSync(clone.root, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name));
    expect(files).toContain(clone.path('relay.db'));
    expect(files.filter((path) => readFileSync(path).includes(SECRET))).toEqual([]);
    expect([clone.read('outputs/near'), existsSync(clone.path('outputs/far'))]).toEqual([
      'report',
      false,
    ]);
    expect(
      [
        'SELECT key FROM settings',
        'SELECT status FROM tasks ORDER BY id',
        'SELECT status FROM schedules UNION ALL SELECT status FROM channel_bindings',
        'SELECT status, resume_at FROM workflows',
        'SELECT status FROM agent_messages',
        'SELECT status, config FROM channel_configs',
        'SELECT config FROM publish_targets',
        'SELECT working_directory FROM projects ORDER BY id',
        'SELECT storage_path FROM documents ORDER BY id',
        `SELECT name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'settings'`,
      ].map((sql) => column(clone, sql)),
    ).toEqual([
      ['runtime.maxTurns'],
      ['completed', 'cancelled', 'cancelled'],
      ['paused', 'paused'],
      ['draft '],
      ['expired'],
      ['disabled {}'],
      ['{}'],
      [clone.path('outputs'), '', ''],
      [clone.path('uploads/a.txt'), clone.path('uploads/not-cloned')],
      ['keep_settings'],
    ]);

    const staging = await startCell({}, clone.root);
    const lineageOf = ({ server }) => server.app.get(Settings).lineage();
    expect(lineageOf(staging)).not.toBe(lineageOf(cell));
    const ofPlugins = `SELECT DISTINCT status FROM schedules WHERE id LIKE 'plugin:%'`;
    expect(column(clone, ofPlugins)).toEqual(['paused']);
    expect((await staging.http.post('/api/data/clear')).status).toBe(200);
    await staging.http.post('/api/plugins/reload');
    expect(column(clone, ofPlugins)).toEqual(['paused']);
    clone.sql(`UPDATE schedules SET status = 'active'`);
    await staging.http.post('/api/plugins/reload');
    expect(column(clone, ofPlugins)).toEqual(['active']);
    expect(cell.read('uploads/a.txt')).toBe('lease');
    expect(column(cell, 'SELECT status FROM schedules')).toEqual(['active']);
  });

  it('refuses a used directory before it takes a snapshot, and a schema that it cannot disarm', async () => {
    const cell = await startCell();
    const used = new CellFolder();
    used.write('notes.txt', 'mine');
    expect((await cell.run(['clone', '--to', used.root])).stderr).toMatch(/^TARGET_NOT_EMPTY/);
    expect((await cell.http.get('/api/snapshots')).body.total).toBe(0);

    cell.sql('CREATE TABLE channel_configs (id TEXT, login TEXT)');
    await cell.http.post('/api/snapshots');
    const target = join(tempDirectory(), 'staging');
    const { stderr } = await cell.run(['clone', '--to', target, '--snapshot', 'latest']);
    expect(stderr).toMatch(/^CLONE_UNSAFE: .*channel_configs/);
    expect(existsSync(target)).toBe(false);
  });
});
