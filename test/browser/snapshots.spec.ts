import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, it } from '@jest/globals';
import { Operations } from '../../src/engine/store/operations.js';
import { databaseFileOf } from '../snapshots/parts.js';
import { makeAllAutomatic } from '../snapshots/catalogue.js';
import { CellFolder } from '../support/cell-folder.js';
import { eventually } from '../support/eventually.js';
import { startCell } from '../support/test-cell.js';
import { describeInChromium, MARKUP, openConsole } from './support.js';

async function cellWithSnapshot() {
  const cell = await startCell();
  cell.write('outputs/report #1?.txt', 'first draft');
  const { body: snapshot } = await cell.http.post('/api/snapshots', { label: 'Monday' });
  return { cell, snapshot };
}

describeInChromium('snapshots in the console', () => {
  it('leads from unprotected to protected', async () => {
    const cell = await startCell();
    const ui = await openConsole(cell);
    await ui.sees('You are not protected');
    await ui.sees('No snapshots yet');

    await ui.press('Back up now');
    await ui.sees('Your data is at risk');
    await ui
      .region('Snapshot sizes')
      .getByRole('img', { name: /Size \d.*New \d/ })
      .waitFor();

    await ui.follow('Set a schedule');
    const form = ui.region('Backups');
    await form.getByRole('switch').check();
    await ui.fill('Every', 'now and then', form);
    await ui.press('Save', form);
    await ui.sees('“Every” must be a duration', form);
    await ui.fill('Every', '1M', form);
    await ui.sees('Every 1 minute.', form);
    await ui.fill('Every', '6h', form);
    await ui.fill('Keep for (weeks)', '0', form);
    await ui.press('Save', form);
    await ui.sees('Next run', form);
    await ui.follow('Overview');
    await ui.sees('You are protected');

    expect((await cell.http.get('/api/snapshots/settings')).body).toMatchObject({
      enabled: 'true',
      interval: '6h',
      maxCount: '10',
      maxAgeWeeks: '0',
    });
  });

  it('saves only what was changed, and first shows what that removes', async () => {
    const { cell } = await cellWithSnapshot();
    for (const label of ['Tuesday', 'Wednesday']) await cell.http.post('/api/snapshots', { label });
    makeAllAutomatic(cell);
    const settings = async () => (await cell.http.get('/api/snapshots/settings')).body;
    const ui = await openConsole(cell, 'schedules');
    const form = ui.region('Backups');

    await ui.fill('Keep at most', '4', form);
    await ui.press('Save', form);
    await ui.sees('The schedule is saved');
    await ui.press('Dismiss');
    await ui.fill('Every', '1h30m', form);
    // The form may learn of this by itself at any moment, so its reads are held back.
    await ui.page.route('**/api/snapshots/settings', (route) =>
      route.request().method() === 'GET' ? route.abort() : route.continue(),
    );
    await cell.http.put('/api/snapshots/settings', { maxCount: 50 });
    await ui.press('Save', form);
    await ui.sees('changed elsewhere, so nothing was saved', form);
    await ui.page.unrouteAll();
    await ui.refresh();
    await eventually(async () =>
      expect(await form.getByLabel('Keep at most').inputValue()).toBe('50'),
    );
    await ui.press('Save', form);
    await ui.sees('The schedule is saved');
    expect(await settings()).toMatchObject({ interval: '1h30m', maxCount: '50' });

    await ui.fill('Keep at most', '1', form);
    await ui.fill('Years', '1', form);
    await ui.press('Save', form);
    await ui.sees('Monday', ui.dialog.getByRole('group').filter({ hasText: 'Removed for good' }));
    expect(await settings()).toMatchObject({ maxCount: '50', keepYearly: '0' });
    await ui.press('Save and remove');
    await ui.dialog.waitFor({ state: 'detached' });
    expect(await settings()).toMatchObject({ maxCount: '1', keepYearly: '1' });
  });

  it('runs an action once whose answer was lost on the way', async () => {
    const cell = await startCell();
    const total = async () => (await cell.http.get('/api/snapshots')).body.snapshots.length;
    const [ui, before, statuses] = [await openConsole(cell), await total(), []];
    await ui.page.route('**/api/snapshots', async (route) => {
      if (route.request().method() !== 'POST') return route.continue();
      const response = await route.fetch();
      statuses.push(response.status());
      await route.fulfill(statuses.length === 1 ? { status: 504 } : { response });
    });

    await ui.press('Back up now');
    await eventually(() => expect(statuses).toEqual([201, 201]));
    expect(await total()).toBe(before + 1);
  });

  it('shows the progress of work that it did not start', async () => {
    const cell = await startCell();
    let finish;
    const work = cell.server.app.get(Operations).track('snapshot', null, (progress) => {
      progress.begin('packing', 4_000_000);
      progress.advance(1_000_000);
      return new Promise((resolve) => (finish = resolve));
    });
    const ui = await openConsole(cell);
    const bar = ui.page.getByRole('progressbar', { name: 'Backup' });

    await ui.sees('packing, 1 MB of 4 MB');
    expect(await bar.evaluate((element) => element.position)).toBe(0.25);

    finish();
    await work;
    await bar.waitFor({ state: 'detached' });
    await ui.sees('completed', ui.region('Recent operations'));
  });

  it('previews a restore, carries it out once confirmed, and undoes it', async () => {
    const { cell } = await cellWithSnapshot();
    cell.write('outputs/report #1?.txt', 'second draft');
    const { body: upload } = await cell.http.upload('later.txt', 'added later');
    const state = () => [
      cell.read('outputs/report #1?.txt'),
      existsSync(cell.path('uploads', upload.filename)),
    ];
    const ui = await openConsole(cell, 'snapshots');

    await ui.press('Restore');
    await ui.sees(upload.filename, ui.dialog.getByRole('group').filter({ hasText: 'Removed' }));
    await ui.sees('report #1?.txt', ui.dialog.getByRole('group').filter({ hasText: 'Put back' }));
    await ui.sees('later.txt', ui.dialog);
    expect(await ui.dialog.getByRole('cell').allInnerTexts()).toEqual(['documents', '1', '0', '0']);
    await ui.press('Cancel');
    expect(state()).toEqual(['second draft', true]);

    await ui.press('Restore');
    await ui.press('Restore now');
    await ui.sees('Restored “Monday”');
    expect(state()).toEqual(['first draft', false]);

    await ui.page.reload();
    await ui.press('Undo the restore of “Monday”');
    await ui.sees('Brought back by a restore');
    await ui.press('Restore now');
    await ui.sees('Restored “Before restore”');
    expect(state()).toEqual(['second draft', true]);

    // The older undo point would undo something else.
    const { undo } = (await cell.http.get('/api/snapshots/restores')).body;
    await ui.sees('“Before restore” was restored');
    await cell.http.delete(`/api/snapshots/${undo.snapshotId}`);
    await ui.refresh();
    await ui.seesNo('Undo the restore');
    await ui.sees('Undo point, before “Monday” was restored');
  });

  it('names the running tasks that stand in the way of a restore, and offers to cancel them', async () => {
    const { cell } = await cellWithSnapshot();
    await cell.http.post('/api/tasks', { title: 'Close the month' });
    cell.sql("UPDATE tasks SET status = 'running'");
    const ui = await openConsole(cell, 'snapshots', { viewport: { width: 375, height: 360 } });

    await ui.press('Restore');
    await ui.press('Restore now');

    expect(await ui.dialog.getByRole('alert').innerText()).toMatch(/running.*“Close the month”/);
    // The preview is longer than this window, and must not push the refusal out of it.
    const { y, height } = await ui.dialog.getByRole('alert').boundingBox();
    expect(y + height).toBeLessThan(360);

    await ui.dialog.getByRole('switch', { name: 'Cancel 1 task and go on' }).check();
    await ui.press('Restore now');
    await ui.sees('Restored “Monday”');
  });

  it('renames, pins, verifies, compares and browses', async () => {
    const { cell, snapshot } = await cellWithSnapshot();
    cell.write('outputs/tuesday.txt', 'new');
    const { body: other } = await cell.http.post('/api/snapshots', { label: 'Tuesday' });
    const ui = await openConsole(cell, 'snapshots');
    await ui.follow('Monday');

    await ui.press('Rename');
    await ui.fill('Label', MARKUP);
    await ui.press('Save');
    await ui.press(`Pin ${MARKUP}`);
    await ui.sees('Pinned');
    await ui.press('Verify');
    await ui.sees('every hash matches');
    expect((await cell.http.get(`/api/snapshots/${snapshot.id}`)).body).toMatchObject({
      label: MARKUP,
      pinned: true,
      verifiedAt: expect.any(String),
    });

    await ui.page.getByLabel('Compare with').selectOption(other.id);
    await ui.sees('Only in the other snapshot');
    await ui.sees('outputs/tuesday.txt');

    await ui.fill('Search paths', 'absent');
    await ui.sees('No path matches');
    await ui.fill('Search paths', 'REPORT');
    expect(await ui.download('Download outputs/report #1?.txt')).toMatchObject({
      text: 'first draft',
    });
  });

  it('downloads a snapshot, deletes it and imports it again', async () => {
    const { http } = await new CellFolder().serve();
    const { body: snapshot } = await http.post('/api/snapshots', { label: 'Monday' });
    const ui = await openConsole({ http }, `snapshots/${snapshot.id}`);

    const archive = await ui.download('Download');
    await ui.press('Delete the snapshot');
    await ui.press('Delete');
    await ui.sees('No snapshots yet');
    await ui.choose('Import', archive.path);
    await ui.sees('Imported “Monday”');
    await ui.sees('· Imported', ui.row('Monday'));

    expect(archive.name).toMatch(/\.tar$/);
    expect((await http.get('/api/snapshots')).body.snapshotCount).toBe(1);
  });

  it('seeds and clears, with a snapshot first unless told otherwise', async () => {
    const cell = await startCell();
    const ui = await openConsole(cell, 'sample-data');

    await ui.press('Seed the Cell');
    await ui.dialog.getByRole('switch').uncheck();
    await ui.press('Seed now');
    await ui.sees('now holds the sample business');
    await ui.follow('Overview');
    await ui
      .region('Tasks')
      .getByRole('img', { name: /Completed [1-9]/ })
      .waitFor();
    await ui
      .region('Agent activity')
      .getByRole('img', { name: /Log rows [1-9]/ })
      .waitFor();

    await ui.follow('Sample data');
    await ui.press('Clear the Cell');
    await ui.press('Clear now');
    await ui.sees('The Cell is empty');

    expect(cell.sql('SELECT id FROM tasks')).toEqual([]);
    expect((await cell.http.get('/api/snapshots')).body.snapshots).toMatchObject([
      { label: 'Before clear' },
    ]);
  });

  it('offers neither on a production Cell', async () => {
    const ui = await openConsole(await startCell({ NODE_ENV: 'production' }), 'sample-data');

    await ui.sees('Seed and clear are closed');

    expect(await ui.page.getByRole('button').count()).toBe(0);
  });

  it('marks a damaged snapshot, and does not offer to restore it', async () => {
    const { cell, snapshot } = await cellWithSnapshot();
    const database = databaseFileOf(snapshot);
    writeFileSync(database, readFileSync(database).fill(7, 5000, 5010));
    const ui = await openConsole(cell, `snapshots/${snapshot.id}`);

    await ui.press('Verify');
    await ui.sees('This snapshot is damaged');
    await ui.sees(/^The database$/, ui.page.getByRole('alert'));
    expect(await ui.page.getByRole('main').innerText()).not.toContain('data/');

    expect(await ui.button('Restore').isDisabled()).toBe(true);

    // Uploads' names are in that database, so it is not known that none matches.
    await ui.fill('Search paths', 'lease');
    await ui.seesNo('report #1?.txt');
    await ui.sees(/database/, ui.region('Files'));
    expect(await ui.page.getByText('No path matches').count()).toBe(0);
  });
});
