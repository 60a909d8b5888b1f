import type { Command } from 'commander';
import { print, table } from '../output.js';

export function addDoctorCommand(program: Command): void {
  program
    .command('doctor')
    .description('check the host, the destinations and the keys; exits 1 on a problem')
    .option('--json', 'print the result as JSON')
    .action(async (flags: { json?: boolean }, command: Command) => {
      const { examine } = await import('./examine.js');
      const checks = await examine(command);
      const ok = checks.every(({ result }) => result !== 'problem');
      print(flags, { ok, checks }, () =>
        table(
          [],
          checks.map(({ result, name, message }) => [
            result === 'ok' ? result : result.toUpperCase(),
            name,
            message,
          ]),
        ),
      );
      if (!ok) process.exitCode = 1;
    });
}
