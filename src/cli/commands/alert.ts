import { type Command, Option } from 'commander';
import type { AlertTest } from '../../engine/alerts/index.js';
import { ALERT_FORMATS, type AlertFormat } from '../../engine/policy/alerting.js';
import { commandText } from '../../engine/policy/command-text.js';
import { openCell, recorded } from '../open-cell.js';
import { addCommand } from '../options.js';
import { type JsonFlag, print } from '../terminal.js';

export function addAlertCommands(program: Command): void {
  const alert = program.command('alert').description('choose where alerts go, and try it');

  alert
    .command('set <url>')
    .description('store the address for alerts; RELAY_ALERT_URL wins over it')
    .addOption(
      new Option('--format <format>', 'by default, told from the address').choices(ALERT_FORMATS),
    )
    .action((url: string, { format }: { format?: AlertFormat }, command: Command) =>
      openCell(command, { here: true }, async (cell) => {
        await recorded(cell, 'alert set', () => cell.engine.alertChannel.store(url, format));
        console.log(`Stored. Try it with: ${commandText(['alert test'], cell.config.cell.root)}`);
      }),
    );

  alert
    .command('clear')
    .description('forget the stored address')
    .action((_flags: object, command: Command) =>
      openCell(command, { here: true }, async (cell) => {
        await recorded(cell, 'alert clear', () => cell.engine.alertChannel.forget());
        console.log('No address is stored.');
      }),
    );

  addCommand(
    alert,
    'test',
    'send a test alert, from the server if it runs; exits 1 unless it arrives',
  ).action((flags: JsonFlag, command: Command) =>
    // RELAY_ALERT_URL can be tried before there is a Cell.
    openCell(command, { ifMissing: 'proceed' }, async (cell) => {
      const result = cell.server
        ? await cell.server.request<AlertTest>('POST', '/api/alerts/test')
        : await cell.engine.alertChannel.test();
      print(flags, result, () => `The test alert was delivered, in the format ${result.format}.`);
    }),
  );
}
