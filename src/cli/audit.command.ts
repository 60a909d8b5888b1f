import { type Command, InvalidArgumentError } from 'commander';
import { AuditLog } from '../platform/access/audit-log.js';
import { COMMAND_LINE } from '../platform/access/scopes.js';
import { commandConfig } from './command-config.js';
import { requireCell } from './find-server.js';
import { localTime, print, table } from './output.js';

export function addAuditCommand(program: Command): void {
  program
    .command('audit')
    .description('show who restored, deleted or changed a setting, newest first')
    .option('--limit <count>', 'how many to show', parseCount, 50)
    .option('--json', 'print the result as JSON')
    .action(async (flags: { limit: number; json?: boolean }, command: Command) => {
      const { items } = await auditLog(command).read(flags);
      const rows = items.map(({ at, token, outcome, action, details }) => [
        localTime(at),
        token,
        outcome,
        `${action} ${details ?? ''}`,
      ]);
      print(flags, items, () =>
        rows.length > 0
          ? table(['TIME', 'TOKEN', 'OUTCOME', 'ACTION'], rows)
          : 'Nothing is recorded.',
      );
    });
}

/** For a change that a command makes itself. The server records those that it is asked for. */
export function recorded<T>(
  command: Command,
  action: string,
  work: () => Promise<T>,
  details?: object,
): Promise<T> {
  return auditLog(command).record(
    { token: COMMAND_LINE.name, action, details: () => details },
    work,
  );
}

function auditLog(command: Command): AuditLog {
  const { cell } = commandConfig(command);
  requireCell(cell);
  return new AuditLog(cell, console);
}

function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}
