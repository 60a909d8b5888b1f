#!/usr/bin/env node
import { createProgram } from './cli/program.js';
import { describeError, toCodedError } from './engine/errors.js';

try {
  await createProgram().parseAsync();
} catch (error) {
  console.error(`${toCodedError(error).code}: ${describeError(error)}`);
  process.exitCode = 1;
}
