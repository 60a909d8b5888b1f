import { type Command, Option } from 'commander';
import { type Scope, SCOPES } from '../platform/access/scopes.js';
import { Tokens } from '../platform/access/tokens.js';
import { recorded } from './audit.command.js';
import { commandConfig } from './command-config.js';
import { requireCell } from './find-server.js';
import { localTime, print, table } from './output.js';
import { withEngine } from './with-engine.js';

interface Flags {
  json?: boolean;
}

export function addTokenCommands(program: Command): void {
  const token = program.command('token').description('give programs limited access to the API');

  token
    .command('create <name>')
    .description('make a token, and print it this once')
    .addOption(
      new Option('--scope <scope>', 'what it may do').choices(SCOPES).makeOptionMandatory(),
    )
    .option('--json', 'print the result as JSON')
    .action(async (name: string, flags: Flags & { scope: Scope }, command: Command) => {
      const created = await withTokens(command, (tokens) =>
        recorded(command, `token create ${name} --scope ${flags.scope}`, () =>
          tokens.create(name, flags.scope),
        ),
      );
      print(flags, created, () => created.token);
      if (flags.json) return;
      console.error(
        'Keep it now: it is not shown again. A server without RELAY_API_TOKEN also answers requests that bring no token.',
      );
    });

  token
    .command('list')
    .description('list the names and scopes of the tokens')
    .option('--json', 'print the result as JSON')
    .action(async (flags: Flags, command: Command) => {
      const all = await withTokens(command, (tokens) => Promise.resolve(tokens.list()));
      const rows = all.map(({ name, scope, createdAt }) => [name, scope, localTime(createdAt)]);
      print(flags, { tokens: all }, () =>
        rows.length > 0 ? table(['NAME', 'SCOPE', 'CREATED'], rows) : 'There are no tokens.',
      );
    });

  token
    .command('revoke <name>')
    .description('end a token; its next request is refused')
    .option('--json', 'print the result as JSON')
    .action(async (name: string, flags: Flags, command: Command) => {
      await withTokens(command, (tokens) =>
        recorded(command, `token revoke ${name}`, () => tokens.revoke(name)),
      );
      print(flags, { revoked: name }, () => `Revoked ${name}.`);
    });
}

function withTokens<T>(command: Command, work: (tokens: Tokens) => Promise<T>): Promise<T> {
  const config = commandConfig(command);
  requireCell(config.cell);
  return withEngine(config, ({ state }) => work(new Tokens(state)));
}
