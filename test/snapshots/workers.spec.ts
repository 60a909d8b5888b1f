import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { captureLock, workerLock } from '../../src/engine/base/cell-locks.js';
import { packagePath } from '../../src/engine/base/package-info.js';
import { Progress } from '../../src/engine/base/progress.js';
import { canLeaveProcess } from '../../src/engine/base/workers/mirror.js';
import { STEP_THREADS } from '../../src/engine/base/workers/steps.js';
import { WorkerPool } from '../../src/engine/base/workers/worker-pool.js';
import { claimCell } from '../../src/engine/claim-cell.js';
import { tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { processTree, signalEach } from '../support/process-usage.js';
import { TestCell } from '../support/test-cell.js';
import { BareCell } from './bare-cell.js';

describe('the pool of threads', () => {
  it('finishes more tasks than it has threads, though each of them waits for steps', async () => {
    const cell = new BareCell();
    cell.write('outputs/a', 'a');
    const snapshot = await cell.take();

    const many = Array.from({ length: 8 + STEP_THREADS }, () => cell.verify(snapshot));

    expect((await Promise.all(many)).flatMap(({ problems }) => problems)).toEqual([]);
  });

  it('fails a task with the cause when no thread can be started', () => {
    const install = tempDirectory();
    for (const name of ['package.json', 'dist'])
      cpSync(packagePath(name), join(install, name), { recursive: true });
    symlinkSync(packagePath('node_modules'), join(install, 'node_modules'));
    rmSync(join(install, 'dist/src/engine/base/workers/worker.js'));
    const cell = new BareCell();

    const { status, stderr } = spawnSync(
      process.execPath,
      [join(install, 'dist/src/main.js'), 'snapshot', 'create', '--data-dir', cell.layout.root],
      { encoding: 'utf8', timeout: 60_000, killSignal: 'SIGKILL' },
    );

    expect(stderr).toMatch(/No worker thread could be started.*worker\.js/s);
    expect(status).toBe(1);
  });
});

describe('the worker process', () => {
  const verify = (workers, cell, { filePath }, progress) =>
    workers.tasks('engine/snapshots/tasks.js')(
      'verifySnapshot',
      cell.layout,
      filePath,
      {},
      progress.handle,
    );

  it.each([
    ['plain data', [{ bytes: Buffer.alloc(1000) }, 'text'], true],
    ['progress', [new Progress().handle], true],
    ['words in a field', [{ order: { words: new Int32Array(new SharedArrayBuffer(4)) } }], true],
    ['bulk data', [new SharedArrayBuffer(4096)], false],
    ['a part of shared memory', [Buffer.from(new SharedArrayBuffer(64), 8, 8)], false],
  ])('tells whether it can be given %s', (_, args, can) => {
    expect(canLeaveProcess(args)).toBe(can);
  });

  it('shows the progress of a task, and stops one that is cancelled', async () => {
    const cell = new BareCell();
    cell.write('outputs/a', 'a');
    const snapshot = await cell.take();
    const workers = new WorkerPool({ processFor: cell.layout });
    const progress = new Progress();

    await verify(workers, cell, snapshot, progress);
    expect(progress.read().phase).toBe('verifying');
    expect(progress.read().bytesDone).toBeGreaterThan(0);
    progress.cancel();

    await expect(verify(workers, cell, snapshot, progress)).rejects.toMatchObject({
      code: 'CANCELLED',
    });
    await workers.close();
  });

  (process.platform === 'linux' ? it : it.skip)(
    'fails only its tasks when it is killed, and dies with the server before the Cell has another',
    async () => {
      const cell = new TestCell();
      const { http, command } = await cell.serve();
      const layout = cellLayout(cell.root);
      const workers = () => processTree(command.child.pid).slice(1);
      // A snapshot waits for this lock inside the worker process.
      const release = await captureLock(layout).acquire();
      const isWaiting = () => readdirSync(layout.snapshots).some((name) => /partial/.test(name));
      mkdirSync(layout.snapshots, { recursive: true });

      const failing = http.post('/api/snapshots');
      await eventually(() => expect(isWaiting()).toBe(true));
      signalEach(workers(), 'SIGKILL');
      expect((await failing).bytes.toString()).toContain('The worker process ended');
      release();
      expect((await http.post('/api/snapshots')).status).toBe(201);

      const orphans = workers();
      signalEach(orphans, 'SIGSTOP');
      command.child.kill('SIGKILL');
      await once(command.child, 'exit');
      const whileStopped = workerLock(layout).tryAcquire();
      signalEach(orphans, 'SIGCONT');
      expect(whileStopped).toBeUndefined();
      (await claimCell(layout))();
    },
  );
});
