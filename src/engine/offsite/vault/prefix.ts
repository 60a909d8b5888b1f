import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import type { Address } from '../../base/address.js';
import { forEachLimited } from '../../base/concurrency.js';
import { parseJson } from '../../base/io/json-file.js';
import { addressText } from '../destinations/address.js';
import { type Destination, withDestination } from '../destinations/destination.js';
import { MARKER } from './points.js';
import { REQUESTS_IN_FLIGHT, upTo } from './session.js';

// A host keeps a vault for each of its Cells under one prefix. Beside each vault, and so out of its
// Cell's reach, a small file says who owns that Cell.

const MAX_RECORD_BYTES = 1024;

/** The store's word must not make a Cell root's. */
const id = z.int().min(1).max(0xfffffffe);
const ownerSchema = z.object({ uid: id, gid: id });
type Owner = z.infer<typeof ownerSchema>;

export interface VaultBelow {
  name: string;
  destination: string;
  /** It is null unless the vault's host has recorded one. */
  owner: Owner | null;
}

const recordOf = (name: string) => `${name}.owner.json`;

export function vaultsBelow(prefix: Address): Promise<VaultBelow[]> {
  return withDestination(prefix, async (store) => {
    const vaults: VaultBelow[] = [];
    await forEachLimited(await store.folders(), REQUESTS_IN_FLIGHT, async (name) => {
      if (!(await store.stat(`${name}/${MARKER}`))) return;
      const destination = `${addressText(prefix)}/${name}`;
      vaults.push({ name, destination, owner: await readOwner(store, name) });
    });
    return vaults.sort((a, b) => (a.name < b.name ? -1 : 1));
  });
}

export function recordOwner(prefix: Address, name: string, { uid, gid }: Owner): Promise<void> {
  return withDestination(prefix, async (store) => {
    await store.prepare();
    const recorded = await readOwner(store, name);
    if (recorded?.uid !== uid || recorded.gid !== gid)
      await store.put(recordOf(name), Buffer.from(`${JSON.stringify({ uid, gid })}\n`));
  });
}

async function readOwner(store: Destination, name: string): Promise<Owner | null> {
  const download = await store.read(recordOf(name));
  if (!download) return null;
  const text = String(await buffer(upTo(MAX_RECORD_BYTES, download.content)));
  return ownerSchema.safeParse(parseJson(text)).data ?? null;
}
