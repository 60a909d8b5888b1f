import { join } from 'node:path';
import { z } from 'zod';
import { writeJsonDurably } from '../io/durable.js';
import { readJsonIfValid } from '../io/json-file.js';

const stateSchema = z.looseObject({
  label: z.string().optional(),
  pinned: z.boolean().optional(),
  imported: z.boolean().optional(),
  verification: z.object({ at: z.iso.datetime(), problems: z.array(z.string()) }).optional(),
});

/** What can change about a snapshot. It lives in the folder, so it outlasts the database. */
export type SnapshotState = z.infer<typeof stateSchema>;

const stateFile = (folder: string) => join(folder, 'state.json');

export async function readState(folder: string): Promise<SnapshotState> {
  return (await readJsonIfValid(stateFile(folder), stateSchema)) ?? {};
}

/** The caller ensures that two updates of one snapshot do not overlap. */
export async function updateState(folder: string, changes: SnapshotState): Promise<void> {
  await writeJsonDurably(stateFile(folder), { ...(await readState(folder)), ...changes });
}
