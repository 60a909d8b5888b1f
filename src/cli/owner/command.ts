import { statSync } from 'node:fs';
import { type Command, CommanderError } from 'commander';
import { pathExists, resolveUserPath } from '../../engine/base/io/paths.js';
import { commandConfig } from '../config.js';
import { cellGrant } from '../host/host.js';
import type * as Program from '../program.js';
import { accept, type Grant, ownerTasks, viewFor } from './as-owner.js';
import { followAsRoot, isRoot, makeFolderFor, otherOwnerOf } from './owner.js';

export type Flags = Partial<Record<string, string>>;

/** These stay root's. They make a key, or have each Cell's part done by its owner. */
const STAYS_ROOT = /^setup$| key create$/;
/** With `--destination`, these work on that vault and on no Cell. */
const VISITS = /^vault (list|check|prune)$/;
const MAKES_DESTINATION = /^(vault add|recovery create)$/;

/**
 * Comes before each command of root's. If the command is on another user's Cell, this process
 * becomes that user. Where they need a view of their own, a child runs the command in its place.
 */
export async function actAsOwner(command: Command, args: string[]): Promise<void> {
  const folder = isRoot() ? subjectsOf(command).find(otherOwnerOf) : undefined;
  const owner = folder && otherOwnerOf(folder);
  if (!owner) return;
  const grant = cellGrant(folder, owner);
  const flags = { ...(await grantPaths(command, grant)), dataDir: grant.folder };
  if (!viewFor(grant)) {
    overrideFlags(command, flags);
    return accept(grant);
  }
  const run = ownerTasks<typeof Program>('cli/program.js', grant);
  throw new CommanderError(await run('runProgram', args, flags), 'relay-ops.done', '');
}

/** Root has resolved these paths, which the owner might not be able to. */
export function overrideFlags(command: Command, { dataDir, ...flags }: Flags): void {
  for (const [name, value] of Object.entries(flags)) command.setOptionValue(name, value);
  if (dataDir) lineOf(command)[0]?.setOptionValue('dataDir', dataDir);
}

const lineOf = (command: Command): Command[] =>
  command.parent ? [...lineOf(command.parent), command] : [command];

export const nameOf = (command: Command) =>
  lineOf(command)
    .slice(1)
    .map((one) => one.name())
    .join(' ');

const folderOf = (destination?: string) =>
  destination === undefined || /^s3:|:\/\//i.test(destination) ? undefined : destination;

/** The folders whose owner the command may have to be, the most telling first. */
function subjectsOf(command: Command): string[] {
  const name = nameOf(command);
  const { destination, targetDataDir, each, all } = command.opts<Flags>();
  const resolved = (path?: string) => (path ? [resolveUserPath(path)] : []);
  if (STAYS_ROOT.test(name) || each !== undefined || (name === 'status' && all)) return [];
  if (name === 'vault restore') return resolved(targetDataDir);
  if (VISITS.test(name) && destination !== undefined) return resolved(folderOf(destination));
  return [commandConfig(command).cell.root, ...resolved(targetDataDir)];
}

/** Adds to `grant` what the command line names, and resolves with the flags that then lead there. */
async function grantPaths(command: Command, grant: Grant): Promise<Flags> {
  const name = nameOf(command);
  const { identity, destination, to, targetDataDir, out, keyFile, bundle } = command.opts<Flags>();
  const flags: Flags = {};
  const paths = { to, targetDataDir, destination: folderOf(destination), out, keyFile };
  for (const [flag, typed] of Object.entries(paths)) {
    // Elsewhere, `--to` is a time.
    if (!typed || typed === '-' || (flag === 'to' && !/^(clone|snapshot extract)$/.test(name)))
      continue;
    const make =
      flag === 'destination' ? MAKES_DESTINATION.test(name) : !/^(out|keyFile)$/.test(flag);
    // A stored address is used without root, so the owner must reach it without help.
    const show = name !== 'vault add';
    flags[flag] = await grantPath(grant, resolveUserPath(typed), { make, show });
  }
  const input = name === 'snapshot import' ? command.args[0] : bundle;
  if (input && pathExists(resolveUserPath(input))) await grantPath(grant, resolveUserPath(input));
  if (identity) flags.identity = await grantIdentity(grant, resolveUserPath(identity));
  return flags;
}

/**
 * Lets the owner reach `typed`, whose own mode still says what they may do there.
 * @param make A missing folder is made for the owner.
 */
export async function grantPath(grant: Grant, typed: string, { make = false, show = true } = {}) {
  const { path, isOwners } = followAsRoot(typed, grant.owner);
  if (make && !isOwners) await makeFolderFor(grant.owner, path, 0o755);
  const found = followAsRoot(path, grant.owner);
  if (!show || found.isLink) return path;
  if (found.isOwners) grant.writable.push(found.reached);
  else if (found.reached === path && statSync(path).isFile()) grant.readable.push(path);
  return path;
}

export async function grantIdentity(grant: Grant, file: string): Promise<string> {
  // One that lies among the owner's files is theirs to read, since it may be a link.
  if (!file.startsWith('/dev/') && followAsRoot(file, grant.owner).isOwners)
    return grantPath(grant, file);
  const { readIdentityText } = await import('../../engine/offsite/index.js');
  grant.identity = { file, text: await readIdentityText(file) };
  return file;
}
