import type { Command } from 'commander';
import { addRetentionFlags } from './retention.js';

export function addScheduleCommand(program: Command): void {
  const command = program
    .command('schedule')
    .description('show every schedule and retention rule, or change one')
    .argument('[schedule]', 'backup, timeline, vault, bundle or log')
    .argument('[vault]', 'its name, if the Cell has several')
    .option('--enabled <true|false>', 'switch it on or off')
    .option('--interval <interval>', 'how often, such as 6h or a cron expression');
  addRetentionFlags(command, 'maxAgeWeeks', 'maxAgeDays')
    .option('--check-interval <interval>', 'vault: how often it is checked, or off')
    .option('--timeline <true|false>', 'vault: send it the timeline’s moments')
    .option('--drill-interval <interval>', 'bundle: how often the newest is drilled, or off')
    .option('--window <duration>', 'timeline: how far back it reaches')
    .option('--max-bytes <n>', 'timeline: the most disk that it may take')
    .option('--json', 'print the result as JSON')
    .action(async () => {
      const { showOrChange } = await import('./schedule.action.js');
      await showOrChange(command);
    });
}
