import { existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from '@jest/globals';
import { takeSnapshot } from '../snapshots/helpers.js';
import { CellFolder } from '../support/cell-folder.js';
import { eventually } from '../support/eventually.js';
import { describeWithProgram } from '../support/optional.js';
import { paste } from '../support/printed.js';
import { PROJECT_ROOT } from '../support/process.js';
import { startCell, type TestCell } from '../support/test-cell.js';
import { fixture } from '../uploads/support.js';

// The pages of setup, of the off-site copies and of alerts are followed by their features' tests.
describeWithProgram('curl', 'jq')('the manual’s tasks', () => {
  let home: CellFolder, cell: TestCell;

  /**
   * Pastes a page's shell blocks as they are written, and answers yes to each question.
   * @param wanted Only the blocks that match are pasted.
   * @param ours What stands in for the page's ids, times and paths.
   */
  async function follow(page: string, wanted = /./, ours: Record<string, string> = {}) {
    const blocks = readFileSync(join(PROJECT_ROOT, page), 'utf8').match(/(?<=```sh\n).*?(?=```)/gs);
    let script = blocks.filter((block) => wanted.test(block)).join('');
    for (const [theirs, our] of Object.entries(ours)) script = script.replaceAll(theirs, our);
    script = script
      .replace(/(http:\/\/127.0.0.1|localhost):3000/g, cell.http.url)
      .replaceAll('curl ', 'curl --fail-with-body --silent ')
      .replace(/^relay-ops/gm, 'echo y | relay-ops');
    const { code, stdout, stderr } = await paste(script, {
      HOME: home.root,
      RELAY_URL: cell.http.url,
    });
    expect({ code, output: stdout + stderr }).toEqual({ code: 0, output: expect.any(String) });
    return stdout;
  }
  const projects = () => cell.sql('SELECT name FROM projects').map(({ name }) => name);

  beforeAll(async () => {
    home = new CellFolder();
    cell = await startCell({}, home.path('.relay-ops'));
    symlinkSync(join(PROJECT_ROOT, 'docs'), home.path('docs'));
  });

  it('takes the README’s tour', async () => {
    home.write('README.md', 'Back again.');
    expect(await follow('README.md', /^API=/)).toMatch(/Back again\.$/);
  });

  it('uploads and searches', async () => {
    home.write('prices.pdf', fixture('delivery-note.pdf'));
    home.write('orders.csv', Buffer.from('94848fe3', 'hex'));
    await follow('docs/uploads.md');
    expect(readFileSync(home.path('copy.pdf'))).toEqual(fixture('delivery-note.pdf'));
    await eventually(async () => {
      const { body } = await cell.http.get(`/api/documents?search=${encodeURIComponent('売上')}`);
      expect(body).toMatchObject([{ originalName: 'orders.csv' }]);
    });
  });

  it('follows agents', async () => {
    expect(await follow('docs/agents.md', /./, { 'tail=20': 'tail=20&follow=false' })).toMatch(
      /\[{[^\]]*timed out.*"costMicros":8100.*"costTodayMicros":8100.*data: .*timed out.*90/s,
    );
  });

  it('calls the API safely', async () => {
    await follow('docs/api.md', /Idempotency-Key/);
    await follow('docs/api.md', /Idempotency-Key/);
    expect(cell.sql("SELECT id FROM tasks WHERE title = 'Pay invoice 42'")).toHaveLength(1);
    const [, location] = /Location: (\S+)/.exec(await follow('docs/api.md', /Prefer/));
    await eventually(async () =>
      expect((await cell.http.get(location)).body.status).toBe('completed'),
    );
  });

  it('gives a program a token, and takes it away', async () => {
    expect(await follow('docs/access.md')).toMatch(/relay_ops_protection.*token revoke/s);
  });

  it('writes a plugin', async () => {
    expect(await follow('docs/plugins.md')).toMatch(/1 loaded.*Tool count_stock.*is sound/s);
  });

  it('exports a snapshot', async () => {
    expect(await follow('docs/snapshots.md')).toContain('Before the upgrade');
    expect(existsSync(home.path('before-upgrade.tar'))).toBe(true);
  });

  it('undeletes, undoes and reverts', async () => {
    const page = 'docs/get-something-back.md';
    const { id } = (await cell.http.post('/api/projects', { name: 'Wine cellar' })).body;
    const before = await takeSnapshot(cell);
    await cell.http.delete(`/api/projects/${id}`);
    const after = await takeSnapshot(cell);

    await follow(page, /undelete/);
    expect(projects()).toEqual(['Wine cellar']);
    await follow(page, /undo/);
    expect(projects()).toEqual([]);
    await follow(page, /revert/, { '14:02': before.id, '14:04': after.id });
    expect(projects()).toEqual(['Wine cellar']);
  });

  it('gets back from a sudden loss', async () => {
    for (let number = 0; number < 20; number++) cell.write(`outputs/${number}.txt`, `${number}`);
    const { id } = await takeSnapshot(cell);
    rmSync(cell.path('outputs'), { recursive: true });
    await takeSnapshot(cell);
    const page = 'docs/sudden-loss.md';
    expect(await follow(page, /acknowledge/)).toContain('20 of 20 files in outputs/');
    await follow(page, /restore/, { '4f2a9c1e': id });
    expect(cell.read('outputs/7.txt')).toBe('7');
  });

  it('makes a staging copy, and a way back from seed and clear', async () => {
    const printed = await follow('docs/staging.md');
    expect(new CellFolder(home.path('staging-cell')).read('outputs/7.txt')).toBe('7');
    expect([projects(), printed.match(/"snapshotId"/g).length]).toEqual([[], 2]);
  });

  it('switches the timeline on', async () => {
    await follow('docs/timeline.md');
    expect((await cell.http.get('/api/timeline')).body.enabled).toBe(true);
  });

  it('moves a Cell', async () => {
    await cell.stop();
    const moved = new CellFolder(home.path('moved'));
    const paths = { '/var/lib/relay-ops': cell.root, '/srv/relay-ops': moved.root };
    expect(await follow('docs/copies.md', /./, paths)).toMatch(/writer/);
    expect(moved.read('outputs/7.txt')).toBe('7');
  });
});
