import { hasCode } from '../engine/base/errors.js';

/** Each process that runs a command begins with this. */
export function setProcessDefaults(): void {
  // All that this process and its children create is private, unless it is given a mode.
  process.umask(0o077);

  // A reader that has seen enough, such as `head`, must not end a push or a restore halfway. The command
  // goes on to its own exit code, unless output that was wanted is lost, as on a full disk.
  for (const output of [process.stdout, process.stderr])
    output.on('error', (error) => {
      if (!hasCode(error, 'EPIPE')) process.exitCode = 1;
    });
}
