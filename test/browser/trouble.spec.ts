import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { Shim } from '../../torture/rig/shim.js';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp, tempDirectory } from '../support/cleanup.js';
import { describeWithModes, describeWithProgram } from '../support/optional.js';
import { OBEYING_MODES } from '../support/process.js';
import { describeInChromium, openConsole } from './support.js';

/** The variables for bundles on a store that accepts each request and never answers. */
async function hangingStore() {
  const store = createServer(() => undefined);
  await once(store.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => store.close().closeAllConnections());
  const keyFile = join(tempDirectory(), 'recovery.key');
  writeFileSync(keyFile, randomBytes(32), { mode: 0o600 });
  return {
    RELAY_RECOVERY_DESTINATION: 's3://bucket/cell',
    RELAY_RECOVERY_KEY_FILE: keyFile,
    AWS_ENDPOINT_URL: `http://127.0.0.1:${(store.address() as AddressInfo).port}`,
    AWS_ACCESS_KEY_ID: 'dummy',
    AWS_SECRET_ACCESS_KEY: 'dummy',
    AWS_REGION: 'us-east-1',
  };
}

async function changedSinceMonday() {
  const cell = new CellFolder();
  const shim = new Shim(tempDirectory(), cell.root);
  const server = await cell.serve(shim.variables);
  cell.write('outputs/report.txt', 'first draft');
  const { body: snapshot } = await server.http.post('/api/snapshots', { label: 'Monday' });
  cell.write('outputs/report.txt', 'second draft');
  return { cell, shim, server, snapshot };
}

describeInChromium('the console when things go wrong', () => {
  it('calls protection unknown while the server is frozen', async () => {
    const server = await new CellFolder().serve();
    await server.http.put('/api/snapshots/settings', { enabled: true });
    const ui = await openConsole(server);
    await ui.sees('You are protected');

    server.command.child.kill('SIGSTOP');
    await ui.sees('has not answered', ui.region('Protection'));
    await ui.sees('Protection is unknown');

    server.command.child.kill('SIGCONT');
    await ui.sees('You are protected');
  });

  it('goes on backing up beside a store that hangs, and names that cause', async () => {
    const server = await new CellFolder().serve(await hangingStore());
    const [waiting, working] = [await openConsole(server, 'off-site'), await openConsole(server)];

    await working.press('Back up now');
    await working.sees('Backed up the database');

    await waiting.sees('no answer within', waiting.region('Bundles').getByRole('alert'));
    expect(await waiting.page.getByText('No bundles yet').count()).toBe(0);
  });

  describeWithProgram('cc')('with a fault in a file call', () => {
    it('tells of a restore that was killed, and offers no undo for it', async () => {
      const { cell, shim, server, snapshot } = await changedSinceMonday();
      shim.arm({ effect: 'kill', among: '*report.txt', nth: 1 });
      await server.http.post(`/api/snapshots/${snapshot.id}/restore`).catch(() => undefined);
      await server.command.finished;

      const ui = await openConsole(await cell.serve(), 'snapshots');

      await ui.sees(/The restore of “Monday” failed.*nothing was changed/);
      expect(await ui.button('Undo the restore of “Monday”').count()).toBe(0);
      expect(cell.read('outputs/report.txt')).toBe('second draft');
    });

    it('names a full disk, changes nothing, and works once there is room', async () => {
      const { cell, shim, server } = await changedSinceMonday();
      const ui = await openConsole(server, 'snapshots');
      await ui.sees('Verified');

      shim.arm({ effect: 'ENOSPC', nth: 1 });
      await ui.press('Back up now');
      await ui.sees('The disk is full', ui.page.getByRole('complementary'));
      await ui.press('Restore', ui.row('Monday'));
      await ui.press('Restore now');
      await ui.sees('The disk is full', ui.dialog.locator('footer'));
      expect(cell.read('outputs/report.txt')).toBe('second draft');
      expect(await ui.button('Undo the restore of “Monday”').count()).toBe(0);

      shim.disarm();
      await ui.press('Restore now');
      await ui.sees('Restored “Monday”');
      expect(cell.read('outputs/report.txt')).toBe('first draft');
    });
  });

  describeWithModes('on a server without the rights of root', () => {
    it('is at risk over a file that it may not read, and names the file', async () => {
      const cell = new CellFolder();
      cell.write('outputs/secret.txt', 'private');
      chmodSync(cell.path('outputs/secret.txt'), 0);
      const server = await cell.serve({}, OBEYING_MODES);
      await server.http.put('/api/snapshots/settings', { enabled: true });
      const ui = await openConsole(server);

      await ui.sees('could not be read', ui.region('Protection'));
      await ui.sees('Your data is at risk');
      await ui.page.getByRole('definition').getByRole('link').first().click();
      await ui.sees('outputs/secret.txt');

      chmodSync(cell.path('outputs/secret.txt'), 0o600);
      await ui.follow('Overview');
      await ui.press('Back up now');
      await ui.sees('You are protected');
    });
  });
});
