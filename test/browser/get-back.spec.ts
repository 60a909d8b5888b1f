import { existsSync, rmSync, symlinkSync } from 'node:fs';
import { expect, it } from '@jest/globals';
import { takeSnapshot } from '../snapshots/helpers.js';
import { tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { startCell } from '../support/test-cell.js';
import { describeInChromium, MARKUP, openConsole } from './support.js';

describeInChromium('getting things back in the console', () => {
  it('restores a document, a version, a folder and a row, and leaves the rest', async () => {
    const cell = await startCell();
    const { body: lease } = await cell.http.upload('Lease.txt', 'twelve months');
    await cell.http.post('/api/tasks', { title: MARKUP });
    cell.write('outputs/100% plan.txt', 'first');
    cell.write('outputs/report/one.txt', '1');
    await cell.http.post('/api/snapshots', { label: 'Monday' });
    cell.write('outputs/100% plan.txt', 'the second');
    await cell.http.post('/api/snapshots', { label: 'Tuesday' });
    await cell.http.delete(`/api/documents/${lease.id}`);
    rmSync(cell.path('outputs/report'), { recursive: true });
    cell.sql("UPDATE tasks SET title = 'oops'");
    cell.write('outputs/later.txt', 'stays');
    const ui = await openConsole(cell, 'find');
    const confirm = async (previewed) => {
      await ui.sees(previewed, ui.dialog);
      await ui.press('Restore now');
      await ui.dialog.waitFor({ state: 'detached' });
    };

    await ui.press('Undelete', ui.row('Lease.txt'));
    await confirm('Brought back by a restore');
    await ui.sees('Nothing has been deleted');
    await ui.button('Undo the restore of the document “Lease.txt”').waitFor();
    expect((await cell.http.get(`/api/documents/${lease.id}/file`)).bytes.toString()).toBe(
      'twelve months',
    );

    await ui.fill('Search all snapshots', 'PLAN');
    await ui.follow('Versions of outputs/100% plan.txt');
    await ui.press('Restore this', ui.row('5 B'));
    await confirm('Put back as they were');
    expect(cell.read('outputs/100% plan.txt')).toBe('first');

    await ui.follow('Snapshots');
    await ui.follow('Monday');
    await ui.press('report/');
    await ui.press('Restore this folder');
    await confirm('outputs/report/one.txt');
    expect(cell.read('outputs/report/one.txt')).toBe('1');

    await ui.press('Show what has changed since');
    await ui.press('Show rows', ui.row('tasks'));
    const row = ui.page.getByRole('region', { name: /^task / });
    await ui.sees('oops', row.getByRole('definition'));
    await ui.press('Restore this', row);
    await confirm('title from “oops” to');
    expect(cell.sql('SELECT title FROM tasks')).toEqual([{ title: MARKUP }]);
    expect(existsSync(cell.path('outputs/later.txt'))).toBe(true);
  });

  it('records a timeline, shows an accident and a gap, and goes back to just before', async () => {
    const cell = await startCell();
    cell.write('outputs/report.txt', 'kept');
    const ui = await openConsole(cell, 'timeline', { timezoneId: 'Asia/Kolkata' });
    const ranges = async () => (await cell.http.get('/api/timeline')).body.ranges;
    const record = (enabled) => cell.http.put('/api/timeline/settings', { enabled });

    await ui.page.getByRole('switch', { name: 'Record every change' }).check();
    await ui.press('Save');
    await ui.sees('Choose a time');
    // The accident must not fall into the first second, which has no time before it.
    await eventually(async () => {
      const [{ from, to }] = await ranges();
      expect(Date.parse(to) - Date.parse(from)).toBeGreaterThan(1000);
    });
    rmSync(cell.path('outputs/report.txt'));
    await ui.row('1 file removed').waitFor();
    await record(false);
    await record(true);
    await ui.sees('With 1 gap');
    await ui.page.locator('svg .gap').first().waitFor();

    await ui.fill('Go back to', '2001-01-01T12:00:01');
    await ui.sees('That time was not recorded');
    cell.write('outputs/later.txt', 'later');
    await ui.press('Revert this', ui.row('1 file removed'));
    await ui.sees('outputs/report.txt', ui.dialog);
    await ui.press('Revert now');
    await ui.sees('Reverted the change of');
    expect([cell.read('outputs/report.txt'), cell.read('outputs/later.txt')]).toEqual([
      'kept',
      'later',
    ]);
    await ui.page.getByRole('button', { name: /^Undo the revert of .*1 file removed/ }).click();
    await ui.press('Undo now');
    await ui.sees('Undid the revert');

    await ui.press('Just before this', ui.row('1 file removed').last());
    await ui.press('Preview the restore');
    await ui.sees('outputs/report.txt', ui.dialog);
    expect(existsSync(cell.path('outputs/report.txt'))).toBe(false);
    cell.write('outputs/unseen.txt', 'unseen');
    await ui.press('Restore now');
    await ui.sees('more than its preview showed', ui.dialog);
    await ui.sees('outputs/unseen.txt', ui.dialog);
    await ui.press('Restore now');
    await ui.sees('It is live now');
    expect(cell.read('outputs/report.txt')).toBe('kept');
  });

  it('shows what no backup holds, and what a pattern would leave out', async () => {
    const cell = await startCell();
    symlinkSync(tempDirectory(), cell.path('notes'));
    await cell.http.upload('Budget.csv', 'a,b');
    const rules = async () => (await cell.http.get('/api/snapshots/settings')).body;
    const ui = await openConsole(cell, 'saved');

    await ui.fill('Also save', 'codex');
    await ui.press('Save this too', ui.row('notes/'));
    await ui.seesNo('Not in any backup');
    await eventually(async () =>
      expect(await ui.page.getByLabel('Also save').inputValue()).toBe('codex\nnotes'),
    );
    await ui.fill('Leave out', '*.csv\n\n*.tmp\n');
    await ui.press('Preview');
    await ui.sees('Budget.csv', ui.dialog);
    expect(await rules()).toMatchObject({ include: ['notes'], exclude: [] });

    await ui.press('Save');
    await ui.sees('*.csv', ui.region('Left out now'));
    expect(await rules()).toMatchObject({
      include: ['codex', 'notes'],
      exclude: ['*.csv', '*.tmp'],
    });
  });

  it('is named with its way back, until it is acknowledged', async () => {
    const cell = await startCell();
    const taken = [];
    for (const content of ['work', 'junk']) {
      for (let n = 0; n < 20; n++) cell.write(`outputs/${n}.txt`, `${content} ${n}`);
      taken.push(await takeSnapshot(cell));
    }
    const ui = await openConsole(cell);
    await ui.sees('20 of 20 files in outputs/', ui.region('Protection'));
    await ui.sees(`relay-ops snapshot restore ${taken[0].id}`, ui.region('Protection'));

    await ui.press('Acknowledge the loss');
    await ui.press('Acknowledge the loss', ui.dialog);
    await ui.seesNo('20 of 20 files in outputs/');
    const { reasons } = (await cell.http.get('/api/snapshots/status')).body;
    expect(reasons.map(({ code }) => code)).not.toContain('SUDDEN_LOSS');
  });
});
