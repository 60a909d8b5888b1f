import { once } from 'node:events';
import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp, tempDirectory } from '../support/cleanup.js';
import { describeWithModes } from '../support/optional.js';
import { OBEYING_MODES, PROJECT_ROOT } from '../support/process.js';
import { describeInChromium, openConsole } from './browser.js';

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
});
