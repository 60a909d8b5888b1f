import { type Command, InvalidArgumentError } from 'commander';
import { commandConfig } from '../command-config.js';
import { print, printable } from '../output.js';
import type { CheckReport } from './check-plugin.js';

const MAX_TIMEOUT_SECONDS = 3600;

export function addCheckCommand(plugins: Command): void {
  plugins
    .command('check <id>')
    .description('validate a plugin, run its MCP server and list its tools')
    .option('--timeout <seconds>', 'how long a server may take to answer', parseSeconds, 15)
    .option('--json', 'print the report as JSON')
    .action(async (id: string, flags: { timeout: number; json?: boolean }, command: Command) => {
      const { checkPlugin } = await import('./check-plugin.js');
      const report = await checkPlugin(commandConfig(command).cell, id, flags.timeout * 1000);
      print(flags, report, describe);
      if (!report.ok) process.exitCode = 1;
    });
}

function parseSeconds(text: string): number {
  const seconds = Number(text);
  if (seconds > 0 && seconds <= MAX_TIMEOUT_SECONDS) return seconds;
  throw new InvalidArgumentError(`It must be a number above 0, up to ${MAX_TIMEOUT_SECONDS}.`);
}

function describe({ id, ok, tools, problems }: CheckReport): string {
  return [
    ...tools.map(
      ({ name, description = '' }) => `Tool ${name}: ${description.replace(/\s+/g, ' ')}`,
    ),
    ...problems.flatMap((problem) => `Problem: ${problem}`.split(/\r?\n/)),
    ok ? `${id} is sound.` : `${id} has ${problems.length} problem(s).`,
  ]
    .map(printable)
    .join('\n');
}
