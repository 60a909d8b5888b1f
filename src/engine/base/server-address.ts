import { rm } from 'node:fs/promises';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import type { CellLayout } from './cell-layout.js';
import { writeJsonDurably } from './io/durable.js';
import { readJsonIfValid } from './io/json-file.js';

/** Agents can write the Cell, so an address in it must not lead a command's calls off this machine. */
function isOnThisMachine(url: string): boolean {
  const host = URL.parse(url)?.hostname.replace(/^\[|\]$/g, '') ?? '';
  return (
    /^(127(\.\d+){3}|::1)$/.test(host) ||
    Object.values(networkInterfaces()).some((ofOne) =>
      ofOne?.some(({ address }) => address === host),
    )
  );
}

const addressSchema = z.object({ url: z.url().refine(isOnThisMachine), token: z.string() });

/** How the command line reaches the Cell's server. It counts only while the server lock is held. */
export type ServerAddress = z.infer<typeof addressSchema>;

const addressFile = (cell: CellLayout) => join(cell.state, 'server.json');

export function publishAddress(cell: CellLayout, address: ServerAddress): Promise<void> {
  return writeJsonDurably(addressFile(cell), address);
}

export function readAddress(cell: CellLayout): Promise<ServerAddress | undefined> {
  return readJsonIfValid(addressFile(cell), addressSchema);
}

export function withdrawAddress(cell: CellLayout): Promise<void> {
  return rm(addressFile(cell), { force: true });
}
