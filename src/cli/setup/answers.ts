import { existsSync, readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { S3Access } from '../../engine/base/address.js';
import { cellLayout } from '../../engine/base/cell-layout.js';
import { CodedError, unless } from '../../engine/base/errors.js';
import { flagOf } from '../../engine/policy/command-text.js';
import { INTERVAL_RULE, parseInterval } from '../../engine/policy/interval.js';
import { badSetting } from '../../platform/config/load-config.js';
import { isRoot } from '../owner/owner.js';
import { printable } from '../terminal.js';

export const SERVICE_KINDS = ['system', 'user', 'timer', 'launchd'] as const;
export type ServiceKind = (typeof SERVICE_KINDS)[number];

export interface Answers extends S3Access {
  dataDir?: string;
  each?: string;
  interval?: string;
  destination?: string;
  keyOut?: string;
  alertUrl?: string;
  removable?: boolean;
  service?: ServiceKind | 'none';
  port?: string;
  unitDir?: string;
}

export interface SetupFlags extends Answers {
  forget?: boolean;
  yes?: boolean;
  json?: boolean;
}

const isWebAddress = (text: string) => URL.canParse(text) && /^https?:/i.test(text);

const RULES: Partial<Record<keyof Answers, [isValid: (text: string) => unknown, rule: string]>> = {
  interval: [parseInterval, INTERVAL_RULE],
  service: [
    (text) => [...SERVICE_KINDS, 'none'].includes(text),
    `${SERVICE_KINDS.join(', ')} or none`,
  ],
  port: [
    (text) => /^[1-9]\d{0,4}$/.test(text) && Number(text) < 65_536,
    'a number from 1 to 65535',
  ],
  endpoint: [isWebAddress, 'an http or https address'],
  alertUrl: [isWebAddress, 'an http or https address'],
};

/** Refuses what would fail halfway, before anything is changed. */
export function assertValid(answers: Answers): void {
  for (const [name, value] of Object.entries(answers)) {
    const flag = flagOf(name);
    const [isValid, rule] = RULES[name as keyof Answers] ?? [];
    if (typeof value !== 'string') continue;
    // An empty flag is usually an unset shell variable.
    if (!value.trim()) throw badSetting(`${flag} is empty`);
    if (isValid && !isValid(value)) throw badSetting(`${flag} must be ${rule ?? ''}`);
  }
  if (answers.removable && /^s3:/i.test(answers.destination ?? ''))
    throw badSetting('Only a folder can be --removable');
}

/** Asks for what the flags leave open. @param cellRoot The Cell that is meant unless another is named. */
export async function ask(given: Answers, cellRoot: string): Promise<Answers> {
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  const typed = lines[Symbol.asyncIterator]();
  const answers = { ...given };
  const question = async (name: keyof Answers, text: string, offered?: string) => {
    const [isValid, rule = ''] = RULES[name] ?? [];
    while (answers[name] === undefined) {
      lines.setPrompt(`${text}${offered ? ` [${printable(offered)}]` : ''} `);
      lines.prompt();
      const line = await typed.next();
      if (line.done)
        throw new CodedError(
          'invalid',
          'NOT_CONFIRMED',
          'Nothing was changed. Answer the questions, or pass --yes.',
        );
      const answer = line.value.trim() || offered;
      if (answer === undefined) return;
      if (isValid && !isValid(answer)) process.stderr.write(`That must be ${rule}.\n`);
      else Object.assign(answers, { [name]: answer });
    }
  };
  try {
    const found = given.dataDir ? [] : findCells(cellRoot);
    if (found.length > 0) process.stderr.write(`Found: ${found.map(printable).join(', ')}\n`);
    await question('dataDir', 'Which Cell (its data directory)?', found[0] ?? cellRoot);
    await question(
      'interval',
      'How often should it be backed up? Enter keeps what is set, or else takes 1h.',
    );
    await question(
      'destination',
      'Where off-site? A folder on another disk, or s3://bucket/prefix. Enter for nowhere.',
    );
    if (/^s3:/i.test(answers.destination ?? ''))
      await question('endpoint', 'The store’s address? Enter for AWS.');
    if (answers.destination)
      await question(
        'keyOut',
        'Where should the key be written?',
        join(home(), 'relay-vault-key.txt'),
      );
    await question('alertUrl', 'Where should alerts go? A webhook’s address. Enter for nowhere.');
    // A script that pipes its answers in has not asked for anything to be installed.
    if (!process.stdin.isTTY) return answers;
    if (given.each) {
      await question(
        'service',
        'Should a unit be installed for each Cell? system or none.',
        'system',
      );
      return answers;
    }
    if (answers.destination && !/^s3:/i.test(answers.destination) && !answers.removable) {
      process.stderr.write('Is that a disk which you unplug? [y/N] ');
      answers.removable = /^\s*y/i.test(String((await typed.next()).value));
    }
    await question('service', ...serviceQuestion());
    return answers;
  } finally {
    lines.close();
  }
}

function serviceQuestion(): [text: string, offered: string] {
  const start = 'What should be installed to keep it protected?';
  if (process.platform === 'darwin')
    return [`${start} launchd (an agent; macOS is not tested) or none.`, 'launchd'];
  const offered = !existsSync('/run/systemd/system') ? 'none' : isRoot() ? 'system' : 'user';
  return [
    `${start} user (a unit that also records the timeline), timer (snapshots only), system (a server; needs root) or none.`,
    offered,
  ];
}

/** Relay keeps its Cell in `~/.relay`, or in a dot folder named after the project that it was started in. */
function findCells(configured: string): string[] {
  const hidden = (unless(['ENOENT', 'EACCES'], () => readdirSync(home())) ?? []).filter((name) =>
    name.startsWith('.'),
  );
  const candidates = [configured, ...['.relay', ...hidden].map((name) => join(home(), name))];
  return [...new Set(candidates)].filter((root) => existsSync(cellLayout(root).database));
}

/** A uid with no passwd entry may have no home. */
const home = () => unless(['ERR_SYSTEM_ERROR'], homedir) ?? process.cwd();
