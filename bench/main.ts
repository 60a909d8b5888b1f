import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { Argument, program } from 'commander';
import type { Figure, Suite } from './suite.js';

const available = readdirSync(new URL('suites', import.meta.url)).map((file) =>
  basename(file, '.ts'),
);

program
  .name('npm run bench --')
  .addArgument(new Argument('[suites...]', 'all, if none is named').choices(available))
  .option('--scale <n>', 'size of the Cell; 1 is about 500 MB', Number, 1)
  .option('--runs <n>', 'repetitions, of which the median counts', Number, 3)
  .option('--dir <path>', 'where the data goes; must be a real disk', tmpdir())
  .parse();
const { scale, runs, dir } = program.opts<{ scale: number; runs: number; dir: string }>();
if (!(scale > 0 && runs >= 1)) program.error('--scale and --runs must be positive numbers');

function report({ name, value, unit, atLeast, atMost }: Figure): void {
  const met = value >= (atLeast ?? -Infinity) && value <= (atMost ?? Infinity);
  const bound =
    atLeast === undefined ? (atMost === undefined ? '' : `<= ${atMost}`) : `>= ${atLeast}`;
  const digits = unit === 's' || unit === 'x' ? 2 : 0;
  const verdict = bound && `target ${bound}: ${met ? 'met' : 'MISSED'}`;
  console.log(
    `  ${name.padEnd(62)}${value.toFixed(digits).padStart(9)} ${unit.padEnd(3)}${verdict}`,
  );
}

console.log(
  `Node ${process.version}, ${availableParallelism()} x ${cpus()[0]?.model ?? 'CPU'}, scale ${scale}, medians of ${runs}`,
);
for (const name of program.args.length > 0 ? program.args : available) {
  console.log(`\n${name}`);
  const suite = (await import(`./suites/${name}.ts`)) as { default: Suite };
  const directory = mkdtempSync(join(dir, 'relay-ops-bench-'));
  try {
    await suite.default({ scale, runs, directory, report });
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}
