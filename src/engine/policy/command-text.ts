// Every command that is printed for someone to run is made here. A command that names no Cell acts
// on the default one, which may be another, or an empty one that it creates.
//
// `commandText` makes a command where the Cell is at hand. A rule, an error or a recorded failure
// does not know where the Cell is, and the Cell may have moved by the time it is read. So those end
// a sentence with a colon and `commandText` without a Cell, and `namingCell` completes the message
// as it leaves the program.

import type { Address } from '../base/address.js';

/** A sentence about the program goes on with a verb such as these. Any other word begins a command. */
const PROSE = 'is|was|has|had|does|did|can|cannot|could|will|would|must';
const PLAIN_WORD = String.raw`[\w/.,:=@+%-]*[\w/%]`;
const QUOTED_WORD = String.raw`(?:'[^']*'|\\')+`;
const IS_PLAIN = new RegExp(`^${PLAIN_WORD}$`);
const COMMAND_IN_PROSE = new RegExp(
  String.raw`(?<=: )relay-ops (?!(?:${PROSE}) )[a-z][a-z-]*(?: (?:${PLAIN_WORD}|${QUOTED_WORD}))*`,
  'g',
);
/** These name their Cell already, or work without one. */
const NEEDS_NO_CELL =
  / --(target-)?data-dir |^relay-ops (\w+ key create|vault (list|check|prune) --destination)/;

/** The flag for a setting is `--max-count` for `maxCount`. */
export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

/** A control character is written as an escape, so that it neither reaches the terminal nor is lost. */
export function shellWord(text: string): string {
  if (IS_PLAIN.test(text)) return text;
  const quoted = `'${text.replaceAll("'", String.raw`'\''`)}'`;
  return quoted.replace(/\p{Cc}/gu, (control) => {
    const bytes = [...new TextEncoder().encode(control)];
    return `'$'${bytes.map((byte) => `\\${byte.toString(8).padStart(3, '0')}`).join('')}''`;
  });
}

/**
 * `commandText(['vault push', name], cell.root)`. The first item is the command's fixed words, and
 * each further one is a single argument.
 */
export function commandText([fixed, ...values]: [string, ...string[]], dataDir?: string): string {
  const words = dataDir === undefined ? values : [...values, '--data-dir', dataDir];
  return ['relay-ops', fixed, ...words.map(shellWord)].join(' ');
}

/** How another machine names a destination. It has credentials of its own, and none of this one's profiles. */
export function addressFlags(address: Address): string[] {
  if (address.kind === 'folder') return ['--destination', address.path];
  const { bucket, prefix, endpoint, region, pathStyle } = address;
  return [
    ...['--destination', `s3://${bucket}/${prefix}`.slice(0, -1)],
    ...(endpoint ? ['--endpoint', endpoint] : []),
    ...(region ? ['--region', region] : []),
    ...(pathStyle === false ? ['--no-path-style'] : []),
  ];
}

/** Adds `--data-dir` to each command in `message` that follows a colon and needs it. */
export function namingCell(message: string, dataDir: string): string {
  return message.replace(COMMAND_IN_PROSE, (command) =>
    NEEDS_NO_CELL.test(command) ? command : `${command} --data-dir ${shellWord(dataDir)}`,
  );
}

/** What tells a Cell from others: its id, or its directory if it has only the default id. */
export function cellName({ cellId, dataDir }: { cellId: string; dataDir: string }): string {
  return cellId === 'local' ? dataDir : cellId;
}
