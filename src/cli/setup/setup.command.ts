import type { Command } from 'commander';
import type { SetupFlags } from './answers.js';

export function addSetupCommand(program: Command): void {
  program
    .command('setup')
    .description('protect a Cell: backups, the timeline, an off-site vault and alerts')
    .option('-y, --yes', 'ask nothing, and take the flags')
    .option('--interval <interval>', 'how often to back up (default: every hour)')
    .option('--destination <address>', 'off-site: a folder or s3://bucket/prefix')
    .option('--endpoint <url>', 'of an S3 store other than AWS')
    .option('--profile <name>', 'the AWS profile with its credentials')
    .option('--region <name>', 'its region')
    .option('--key-out <file>', 'where the vault’s key is written; one that is there is used')
    .option('--alert-url <url>', 'a webhook of Slack, Discord, Teams, ntfy or your own')
    .option('--json', 'print the result as JSON')
    .action(async (flags: SetupFlags, command: Command) => {
      const { setUp } = await import('./set-up.js');
      await setUp(flags, command);
    });
}
