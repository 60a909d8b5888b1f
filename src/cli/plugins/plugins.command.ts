import type { Command } from 'commander';

export function addPluginsCommands(program: Command): void {
  program.command('plugins').description('list, reload, scaffold and check plugins');
}
