import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import type { CellLayout } from '../../engine/cell-layout.js';
import { messageOf } from '../../engine/errors.js';
import { readDefinition } from '../../platform/definitions/definition-file.js';
import { requiredText } from '../../platform/definitions/fields.js';
import { findPlugin, type Plugin } from '../../plugins/loading/plugin.js';
import { scanPlugins } from '../../plugins/loading/scan-plugins.js';
import { type Findings, probeServer } from './probe-server.js';

export interface CheckReport extends Findings {
  id: string;
  ok: boolean;
}

const serverSchema = z.object({
  transport: z.literal('stdio', 'only a stdio server can be checked').optional(),
  command: requiredText,
  args: z.array(z.string()).default([]),
  env: z.record(z.string(), z.string()).default({}),
});

const mcpFileSchema = z.object({
  mcpServers: z
    .record(z.string(), serverSchema)
    .refine((servers) => Object.keys(servers).length > 0, 'names no server'),
});

type ServerEntry = z.infer<typeof serverSchema>;

/** This runs the plugin's code, which is why it is a command and not a route. */
export async function checkPlugin(
  cell: CellLayout,
  id: string,
  timeoutMs: number,
): Promise<CheckReport> {
  const plugin = findPlugin(scanPlugins(cell), id);
  const tools: Findings['tools'] = [];
  const problems = plugin.status === 'disabled' ? [`disabled: ${plugin.error}`] : plugin.warnings;

  let servers: Record<string, ServerEntry> = {};
  try {
    servers = serversOf(plugin);
  } catch (error) {
    problems.push(`.mcp.json: ${messageOf(error)}`);
  }
  for (const [name, entry] of Object.entries(servers)) {
    const found = await probeServer(launchOf(entry, plugin, cell), timeoutMs);
    tools.push(...found.tools);
    problems.push(...found.problems.map((problem) => `server ${name}: ${problem}`));
  }
  return { id, ok: problems.length === 0, tools, problems };
}

function serversOf({ status, manifest, rootDir }: Plugin): Record<string, ServerEntry> {
  if (status === 'disabled' || manifest.kind !== 'chat-tools') return {};
  const path = join(rootDir, '.mcp.json');
  if (!existsSync(path)) throw new Error('missing, but a chat-tools plugin needs it');
  return readDefinition(path, mcpFileSchema).mcpServers;
}

function launchOf({ command, args, env }: ServerEntry, { rootDir }: Plugin, cell: CellLayout) {
  const variables = new Map([
    ['${PLUGIN_DIR}', rootDir],
    ['${HOME}', homedir()],
    ['${RELAY_DATA_DIR}', cell.root],
  ]);
  const expand = (text: string) =>
    text.replace(/\$\{\w+\}/g, (name) => variables.get(name) ?? name);
  return {
    command,
    args: args.map(expand),
    env: Object.fromEntries(Object.entries(env).map(([name, value]) => [name, expand(value)])),
    cwd: rootDir,
  };
}
