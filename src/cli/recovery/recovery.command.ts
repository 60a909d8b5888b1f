import type { Command } from 'commander';

export function addRecoveryCommands(program: Command): void {
  program.command('recovery').description('encrypted recovery bundles');
}
