import type { Address } from '../base/address.js';
import { type CellLayout, liesInCell } from '../base/cell-layout.js';
import { liesIn } from '../base/io/paths.js';
import { withTimeout } from './destinations/mount-calls.js';

/** The destination may be on a mount that hangs, so these two have a deadline. */
export async function isDestinationInCell(address: Address, cell: CellLayout): Promise<boolean> {
  return address.kind === 'folder' && withTimeout(address.path, (path) => liesInCell(path, cell));
}

export async function liesInDestination(path: string, address?: Address): Promise<boolean> {
  return address?.kind === 'folder' && withTimeout(address.path, (folder) => liesIn(path, folder));
}
