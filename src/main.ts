#!/usr/bin/env node
import { setProcessDefaults } from './cli/process-defaults.js';
import { runProgram } from './cli/program.js';

setProcessDefaults();
await runProgram(process.argv.slice(2));
