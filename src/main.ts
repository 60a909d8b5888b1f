#!/usr/bin/env node
import { createProgram } from './cli/program.js';
import { describeError, toCodedError } from './engine/errors.js';
import { assertSqliteLoads } from './platform/database/sqlite-addon.js';

// All that this process and its children create is private, unless it is given a mode.
process.umask(0o077);

try {
  await createProgram().hook('preAction', assertSqliteLoads).parseAsync();
} catch (error) {
  console.error(`${toCodedError(error).code}: ${describeError(error)}`);
  process.exitCode = 1;
}
