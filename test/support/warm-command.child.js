// The process behind `WarmCommand`. It runs one command for each order, and answers with how that ended.

import { once } from 'node:events';
import { Readable } from 'node:stream';
import { runProgram } from '../../dist/src/cli/program.js';

const user = process.getuid?.();
const ownVariables = { ...process.env };
process.umask(0o077);
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
process.on('message', (message) => message.args && run(message));

async function run({ args, variables, cwd, endMark }) {
  const stdin = Readable.from(readInput(), { objectMode: false });
  Object.defineProperty(process, 'stdin', { value: stdin, configurable: true });
  Object.assign(process.env, variables);
  process.chdir(cwd);
  process.exitCode = 0;

  await runProgram(args);

  process.chdir('/');
  // A command may have set variables too. The SDK's own is set only once, when it is loaded.
  for (const name of Object.keys(process.env))
    if (!name.startsWith('AWS_SDK_JS_')) delete process.env[name];
  Object.assign(process.env, ownVariables);
  process.removeAllListeners('SIGTERM').removeAllListeners('SIGINT');
  for (const stream of [process.stdout, process.stderr]) stream.write(endMark);
  process.send({ code: process.exitCode, isReusable: process.getuid?.() === user });
}

async function* readInput() {
  process.send('input');
  const [{ input }] = await once(process, 'message');
  yield Buffer.from(input, 'base64');
}
