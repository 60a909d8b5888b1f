import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { ITEM_KINDS, pluginsDirectory } from '../../plugins/loading/plugin.js';
import { describeProblem, hasBrokenTools } from '../../plugins/loading/problem-text.js';
import type { PluginListDto, ReloadResultDto } from '../../plugins/plugin.dto.js';
import { commandConfig } from '../command-config.js';
import { print, printable, table } from '../output.js';
import { requireCell } from '../find-server.js';
import { withCell } from '../with-cell.js';
import { addCheckCommand } from './check.command.js';
import { addScaffoldCommand } from './scaffold.command.js';

export function addPluginsCommands(program: Command): void {
  const plugins = program
    .command('plugins')
    .description('list, reload, scaffold and check plugins');
  plugins
    .command('list')
    .description('reload the plugins and list them')
    .option('--json', 'print the API’s answer')
    .action(async (flags: { json?: boolean }, command: Command) => {
      print(flags, await callCell<PluginListDto>(command, 'GET', '/api/plugins'), describeList);
    });
  plugins
    .command('reload')
    .description('reload the plugins and report what was left out')
    .option('--json', 'print the API’s answer')
    .action(async (flags: { json?: boolean }, command: Command) => {
      const result = await callCell<ReloadResultDto>(command, 'POST', '/api/plugins/reload');
      print(flags, result, describeReload);
    });
  addScaffoldCommand(plugins);
  addCheckCommand(plugins);
}

function callCell<T>(command: Command, method: string, path: string) {
  const config = commandConfig(command);
  // A Cell may begin with nothing but its plugins.
  if (!existsSync(pluginsDirectory(config.cell))) requireCell(config.cell);
  return withCell(config, (api) => api.call<T>(method, path));
}

function describeList({ plugins }: PluginListDto): string {
  if (plugins.length === 0) return 'No plugins.';
  const rows = plugins.map((plugin) => [
    plugin.id,
    plugin.manifest.version,
    plugin.manifest.kind,
    hasBrokenTools(plugin) ? 'tools broken' : plugin.status,
    ...ITEM_KINDS.map((kind) => plugin[kind].length),
  ]);
  const head = ['id', 'version', 'kind', 'status', ...ITEM_KINDS].map((name) => name.toUpperCase());
  const remedies = plugins.flatMap(({ rootDir, problems }) =>
    problems.map((problem) => printable(`In ${rootDir}/${describeProblem(problem)}`)),
  );
  return [table(head, rows), ...plugins.flatMap(problemsOf), ...remedies].join('\n');
}

function describeReload({ loaded, disabled }: ReloadResultDto): string {
  const summary = `${loaded.length} loaded, ${disabled.length} disabled.`;
  return [summary, ...[...loaded, ...disabled].flatMap(problemsOf)].join('\n');
}

function problemsOf({
  id,
  error,
  warnings = [],
}: {
  id: string;
  error?: string;
  warnings?: string[];
}): string[] {
  return (error ? [`disabled: ${error}`] : warnings).map((line) => printable(`${id}: ${line}`));
}
