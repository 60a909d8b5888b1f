// This is `relay-ops` in a pasted text. It hands its command to the test, whose process is warm.

import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { buffer } from 'node:stream/consumers';

const [socketPath, ...args] = process.argv.slice(2);
const socket = connect(socketPath);
socket.write(`${JSON.stringify({ args, variables: process.env, cwd: process.cwd() })}\n`);

for await (const line of createInterface(socket)) {
  const message = JSON.parse(line);
  if (message === 'input') socket.write(`${(await buffer(process.stdin)).toString('base64')}\n`);
  else {
    process.stdout.write(Buffer.from(message.stdout, 'base64'));
    process.stderr.write(message.stderr);
    process.exitCode = message.code ?? 1;
  }
}
