// What `run` and the processes of `run --follow` share.

import type { CellLayout } from '../../engine/base/cell-layout.js';
import { ignoring } from '../../engine/base/errors.js';
import type { Log } from '../../engine/base/log.js';
import { printable } from '../terminal.js';

function line(message: string | object): string {
  if (typeof message === 'string') return printable(message);
  const { msg, ...fields } = message as Record<string, string | number | null | undefined>;
  const given = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined);
  return printable([msg, ...given.map((field) => field.join('='))].join(' '));
}

/** It adds no time, since the journal does. */
export const PLAIN_LOG: Log = {
  log: (message) => console.log(line(message)),
  warn: (message) => console.error(line(message)),
};

/**
 * Settles what a killed process has left, as a server does at its start. The Cell is given back at
 * once, so that commands can take the server's place. One that has it now has cleared up already.
 */
export async function clearUp(cell: CellLayout): Promise<void> {
  const { claimCell } = await import('../../engine/claim-cell.js');
  (await claimCell(cell).catch(ignoring('CELL_IN_USE')))?.();
}
