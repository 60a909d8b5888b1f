import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer } from '../../test/support/http.js';
import { changeEverything } from './changes.js';
import { about, departures, readCell, walk } from './content.js';
import { type Preparation, startFrom } from './operations.js';
import { codeIn, type Rig, succeeded } from './rig.js';
import { until } from './until.js';
import { checkVault, listPoints, push, VAULT } from './vault-operations.js';

// These operations run in the command's own process. A fault strikes that or the server beside it.

/** A command's end, as an answer. It rejects if the command was killed, as a request does. */
async function answerOf(rig: Rig, ...args: string[]): Promise<Answer> {
  const { code, stderr } = await rig.runCommand(...args);
  if (code === null) throw new Error(`relay-ops ${args.join(' ')} was killed`);
  return {
    status: code === 0 ? 200 : 500,
    headers: new Headers(),
    bytes: Buffer.from(stderr),
    body: undefined,
  };
}

const failureOf = (what: string, { status, bytes }: Answer) =>
  status < 300 ? [] : [`${what} failed: ${bytes.toString()}`];

/** Whatever a program could start on is whole and has no secret. Anything else gives way to a second try. */
export const clone: Preparation = async (rig, random) => {
  const secret = `secret-${random.word()}`;
  rig.sql(`INSERT OR REPLACE INTO settings VALUES ('github.token', '${secret}', 1)`);
  await startFrom(rig, random, 0);
  const source = await rig.takeSnapshot();
  const expected = new Set(
    [...rig.contentOf(source).facts].filter((fact) => !fact.startsWith('login ')),
  );
  const target = join(rig.disk, 'clone');
  const run = () => answerOf(rig, 'clone', '--to', target, '--snapshot', source.id);
  const database = join(target, 'relay.db');
  let [wasThere, problems] = [false, [] as string[]];
  return {
    run,
    worksIn: ['clone'],
    async finish() {
      wasThere = existsSync(database) && readFileSync(database).includes('SQLite format 3');
      problems = wasThere ? [] : failureOf('the second try', await run());
      if (problems.length === 0) {
        problems = departures(readCell(target, join(rig.directory, 'scratch')), expected);
        for (const [path, stats] of walk(target))
          if (stats.isFile() && readFileSync(join(target, path)).includes(secret))
            problems.push(`has the secret in ${path}`);
      }
      rmSync(target, { recursive: true, force: true });
    },
    check: (answered) =>
      Promise.resolve(about('the clone', answered && !wasThere ? ['is lost'] : problems)),
  };
};

/** A copy of the Cell takes over. No claim stops the former writer unless the copy writes in its place. */
export const takeOver: Preparation = async (rig, random) => {
  await startFrom(rig, random, 1);
  await push(rig);
  await rig.stop();
  const { root } = rig.cell;
  execFileSync('cp', ['-a', root, `${root}-copy`]);
  rmSync(root, { recursive: true });
  renameSync(`${root}-copy`, root);
  await rig.start();

  const folder = join(rig.vault, 'claims');
  const claims = () =>
    existsSync(folder) ? readdirSync(folder).filter((name) => !name.startsWith('.')).length : 0;
  const before = claims();
  const run = () => answerOf(rig, 'take-over', '--yes', '--wait', '30');
  return {
    run,
    worksIn: ['vault/', 'cell/relay-ops.db'],
    async check(answered) {
      const hasClaim = claims() > before;
      const problems = answered && !hasClaim ? ['the claim is lost'] : [];
      let pushed = await rig.http.post(`${VAULT}/push`);
      if (codeIn(pushed) === 'NOT_THE_WRITER') {
        if (answered || hasClaim) problems.push('neither the original nor the copy is the writer');
        problems.push(...failureOf('the second try', await run()));
        pushed = await rig.http.post(`${VAULT}/push`);
      }
      if (claims() === before) problems.push('the copy writes without a claim');
      return [...problems, ...failureOf('the next push', pushed)];
    },
  };
};

const SHORTEST_INTERVAL_MS = 10_000;

/** `relay-ops run` takes the backup that is due, checks it and pushes. */
export const dueJobs: Preparation = async (rig, random) => {
  await startFrom(rig, random, 1);
  const [{ facts }, earlier] = [rig.content(), await push(rig)];
  await changeEverything(rig, random);
  const interval = `--interval=${SHORTEST_INTERVAL_MS / 1000}s`;
  return {
    withoutServer: true,
    adds: 'snapshot',
    async run() {
      for (const schedule of ['backup', 'vault'])
        await succeeded(answerOf(rig, 'schedule', schedule, '--enabled=true', interval));
      await sleep(SHORTEST_INTERVAL_MS);
      return answerOf(rig, 'run');
    },
    async finish() {
      for (const path of ['/api/snapshots', VAULT])
        await succeeded(rig.http.put(`${path}/settings`, { enabled: false }));
      await until('the jobs that had begun', async () => {
        const listed = rig.http.get('/api/operations');
        const { operations } = await succeeded<{ operations: { status: string }[] }>(listed);
        return operations.every(({ status }) => status !== 'running');
      });
    },
    async check(answered) {
      const [newest] = await listPoints(rig);
      return [
        ...(answered && newest?.id === earlier ? ['there is no new point'] : []),
        ...(await checkVault(rig, (id) =>
          Promise.resolve(id === earlier ? facts : rig.content().facts),
        )),
      ];
    },
  };
};
