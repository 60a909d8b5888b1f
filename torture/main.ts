import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { inspect } from 'node:util';
import { Argument, Option, program } from 'commander';
import type { Harness, Run } from './harness.js';
import { brokenJournal } from './harnesses/broken-journal.js';
import { damage } from './harnesses/damage.js';
import { kills } from './harnesses/kills.js';
import { missingFlushes } from './harnesses/missing-flushes.js';
import { moments } from './harnesses/moments.js';
import { powerCuts, replayedKills } from './harnesses/replayed-crashes.js';
import { requests } from './harnesses/requests.js';
import { situations } from './harnesses/situations.js';
import { soak } from './harnesses/soak.js';
import { upgrade } from './harnesses/upgrade.js';
import { writeErrors } from './harnesses/write-errors.js';
import { year } from './harnesses/year.js';
import { OPERATIONS } from './rig/all-operations.js';
import { Random } from './rig/random.js';

const HARNESSES: Record<string, Harness> = {
  kills,
  'replayed-kills': replayedKills,
  'broken-journal': brokenJournal,
  'power-cuts': powerCuts,
  'missing-flushes': missingFlushes,
  'write-errors': writeErrors,
  damage,
  situations,
  requests,
  year,
  moments,
  upgrade,
  soak,
};
const SHOWN_PER_TRIAL = 5;

program
  .name('npm run torture --')
  .addArgument(
    new Argument('[harnesses...]', 'all, if none is named').choices(Object.keys(HARNESSES)),
  )
  .option('--short', 'fewer trials, for CI', false)
  .option('--seed <text>', 'decides the data, the damage and the requests', '1')
  .option(
    '--trials <n>',
    'how many kills, power cuts, damaged copies or checks; parts with other seeds add up',
    Number,
  )
  .addOption(
    new Option('--operations <names...>', 'only these are killed, or lose their power').choices(
      Object.keys(OPERATIONS),
    ),
  )
  .option('--minutes <n>', 'how long the soak runs', Number)
  .option('--program <path>', 'the dist/src/main.js of another build, for the situations', (path) =>
    resolve(path),
  )
  .option('--dir <path>', 'where the Cells go', tmpdir())
  .parse();
const { seed, dir, ...size } = program.opts<
  Pick<Run, 'short' | 'trials' | 'operations' | 'minutes' | 'program'> & {
    seed: string;
    dir: string;
  }
>();

// By way of `exit`, which lets each rig stop its server and remove its files.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

let failedTrials = 0;
const note = (line: string) => console.log(`  ${line}`);

function judge(trial: string, violations: string[]): void {
  if (violations.length === 0) return;
  failedTrials++;
  note(`VIOLATION in ${trial} (${violations.length})`);
  for (const violation of violations.slice(0, SHOWN_PER_TRIAL)) note(`  ${violation}`);
}

console.log(`Node ${process.version}, seed ${seed}, ${size.short ? 'short' : 'full'} form`);
for (const [name, harness] of Object.entries(HARNESSES)) {
  if (program.args.length > 0 && !program.args.includes(name)) continue;
  console.log(`\n${name}`);
  const [startedAt, failedBefore] = [Date.now(), failedTrials];
  await harness({
    ...size,
    random: new Random(`${seed}/${name}`),
    directory: dir,
    note,
    judge,
  }).catch((error: unknown) => judge('a trial that could not go on', [inspect(error)]));
  const seconds = Math.round((Date.now() - startedAt) / 1000);
  note(`${failedTrials === failedBefore ? 'passed' : 'FAILED'} in ${seconds} s`);
}
console.log(failedTrials === 0 ? '\nNo violations.' : `\nTrials with violations: ${failedTrials}.`);
process.exitCode = failedTrials === 0 ? 0 : 1;
