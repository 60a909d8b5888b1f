import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { tempDirectory } from './cleanup.js';
import {
  BUILT_COMMAND,
  cleanEnvironment,
  type Finished,
  PROJECT_ROOT,
  type Variables,
} from './process.js';
import { WarmCommand } from './warm-command.js';

/** Pastes text into a shell that has `relay-ops` on its PATH, and whose home has no Cell. */
export async function paste(
  text: string,
  variables: Variables = {},
  input = '',
): Promise<Finished> {
  const bin = tempDirectory();
  const socket = join(bin, '.socket');
  writeFileSync(join(bin, 'relay-ops'), launcherFor(socket), { mode: 0o755 });
  const commands = createServer((client) => void runFor(client)).listen(socket);
  await once(commands, 'listening');

  const PATH = `${bin}:${variables.PATH ?? process.env.PATH}`;
  const env = cleanEnvironment({ HOME: bin, ...variables, PATH });
  return new Promise<Finished>((resolve) => {
    const child = execFile('sh', ['-ec', text], { cwd: env.HOME, env }, (_error, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
    child.stdin.on('error', () => undefined).end(input);
  }).finally(() => commands.close());
}

/** Gives what a pasted text prints, and throws if one of its commands fails. */
export async function outputOf(text: string, variables?: Variables): Promise<string> {
  const result = await paste(text, variables);
  if (result.code === 0) return result.stdout;
  throw Object.assign(new Error(`${text}\nfailed:\n${result.stdout}${result.stderr}`), result);
}

/** A command that stays, or that runs as another user, gets a process of its own. */
const launcherFor = (socket: string) => `#!/bin/sh
case " $* " in *" serve "* | *" --follow "*) own=yes ;; esac
if [ -n "$own$NODE_OPTIONS" ] || [ ! -w "${socket}" ]; then exec "${process.execPath}" "${BUILT_COMMAND}" "$@"; fi
exec "${process.execPath}" "${PROJECT_ROOT}test/support/printed.client.js" "${socket}" "$@"
`;

async function runFor(client: Socket): Promise<void> {
  const lines = createInterface(client)[Symbol.asyncIterator]();
  const receive = async () => (await lines.next()).value as string;
  const { args, variables, cwd } = JSON.parse(await receive());
  const input = async () => {
    client.write('"input"\n');
    return Buffer.from(await receive(), 'base64');
  };
  const command = new WarmCommand(args, variables, { cwd, input });
  const { code, stderr } = await command.finished;
  const stdout = command.output.stdout.toString('base64');
  client.end(`${JSON.stringify({ code, stdout, stderr })}\n`);
}
