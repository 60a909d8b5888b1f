import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from '@jest/globals';
import { tempDirectory } from './cleanup.js';
import { OBEYING_MODES, PROJECT_ROOT } from './process.js';
import { findProgram } from './programs.js';

/** Files written by Relay itself. They are not ours to commit, so their tests skip without them. */
export const RELAY_SAMPLES =
  process.env.RELAY_SAMPLES ?? join(PROJECT_ROOT, '../shared/relay-samples');

export const describeWithSamples = existsSync(RELAY_SAMPLES) ? describe : describe.skip;

export function sampleJson(name: string) {
  return JSON.parse(readFileSync(join(RELAY_SAMPLES, name), 'utf8'));
}

/** A fresh copy of Relay's own data directory. */
export function unpackRelayCell(): string {
  const root = tempDirectory();
  execFileSync('tar', ['-xzf', join(RELAY_SAMPLES, 'cell.tar.gz'), '-C', root], { stdio: 'pipe' });
  return root;
}

/** Skips a suite where `program` is not installed, except under CI, which requires it. */
export function describeWithProgram(program: string) {
  return findProgram(program) || process.env.RELAY_TEST_REQUIRE_TOOLS ? describe : describe.skip;
}

/** For a suite whose server is started with `OBEYING_MODES`. */
export const describeWithModes = OBEYING_MODES[0]
  ? describeWithProgram(OBEYING_MODES[0])
  : describe;
