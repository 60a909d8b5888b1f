import { lstatSync, realpathSync, statSync } from 'node:fs';
import { chmod, lchown, mkdir } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { basename, dirname, join, relative } from 'node:path';
import { CodedError, hasCode, unless } from '../../engine/base/errors.js';
import { syncPath } from '../../engine/base/io/durable.js';
import { pathExists } from '../../engine/base/io/paths.js';

export interface Owner {
  uid: number;
  gid: number;
}

/** A home in the Cell would let its agents write the AWS files, which can name a program to run. */
const NO_HOME = '/nonexistent';

/** Windows lacks these functions, and there nobody is root. */
const posix = process as Required<NodeJS.Process>;

let hasBecome = false;

export const isActingForRoot = () => hasBecome;

export const isRoot = () => process.getuid?.() === 0;

/** The user as whom root works on `folder`. It is undefined for anyone else, and for root's own folders. */
export function otherOwnerOf(folder: string): Owner | undefined {
  const stats = isRoot() ? unless(['ENOENT', 'ENOTDIR'], () => statSync(folder)) : undefined;
  if (!stats) return undefined;
  const { uid } = lstatSync(folder);
  if (uid !== 0 && uid !== stats.uid)
    throw new CodedError(
      'forbidden',
      'LINK_NOT_FOLLOWED',
      `${folder} is a link of uid ${uid} to another user’s folder`,
      { detail: `if you mean that folder, name it: ${realpathSync(folder)}` },
    );
  if (stats.uid === 0) return undefined;
  // `chown USER` leaves root's group on a folder, whose rights that user does not have.
  return { uid: stats.uid, gid: accountOf(stats.uid)?.gid ?? (stats.gid || stats.uid) };
}

/** This user's passwd entry, or for root that of `uid`. The user of a container has none. */
export function accountOf(uid?: number) {
  return unless(['ERR_SYSTEM_ERROR'], () => (uid ? as(uid, () => userInfo()) : userInfo()));
}

/** Gives up root's rights for good, in every thread of this process and in all that it starts. */
export function become({ uid, gid }: Owner): void {
  const account = accountOf(uid);
  if (account) initGroups(account.username, gid);
  else posix.setgroups([]);
  posix.setgid(gid);
  posix.setuid(uid);
  hasBecome = true;
  const name = account?.username ?? String(uid);
  Object.assign(process.env, { HOME: account?.homedir ?? NO_HOME, USER: name, LOGNAME: name });
  for (const variable of Object.keys(process.env))
    if (variable.startsWith('XDG_')) Reflect.deleteProperty(process.env, variable);
}

/** Whoever ran the command as root would not expect to be refused, so such an error says why. */
export function withOwnerNote(text: string): string {
  if (!hasBecome || !/EACCES|EPERM|EROFS|no file at/.test(text)) return text;
  return `${text} The command acts as the Cell’s owner, uid ${posix.getuid()}. Give that user the folder, or use - for standard input or output.`;
}

/** Node has this function, and its types do not. */
function initGroups(user: string, gid: number): void {
  (process as unknown as { initgroups: typeof initGroups }).initgroups(user, gid);
}

/** The highest folder above `path` that `owner` cannot enter, if there is one. */
export function closedFolderAbove(path: string, { uid, gid }: Owner): string | undefined {
  const isClosed = (folder: string) => {
    try {
      statSync(`${folder}/.`);
      return false;
    } catch (error) {
      return hasCode(error, 'EACCES');
    }
  };
  const [groups, ownGid] = [posix.getgroups(), posix.getegid()];
  posix.setgroups([]);
  posix.setegid(gid);
  try {
    return as(uid, () => ancestry(dirname(path)).find(isClosed));
  } finally {
    posix.setegid(ownGid);
    posix.setgroups(groups);
  }
}

function as<T>(uid: number, look: () => T): T {
  posix.seteuid(uid);
  try {
    return look();
  } finally {
    posix.seteuid(0);
  }
}

/** `path` and the folders above it, from the top down. */
export function ancestry(path: string): string[] {
  return path === dirname(path) ? [path] : [...ancestry(dirname(path)), path];
}

/** Where `path` leads, or will once it has been made. */
export function realPathOf(path: string): string {
  return (
    unless(['ENOENT'], () => realpathSync(path)) ?? join(realPathOf(dirname(path)), basename(path))
  );
}

export const isWithin = (path: string, folder: string) => ancestry(path).includes(folder);

/**
 * Follows `path` for as long as root may: to its end, or to the first thing on it that is `owner`'s.
 * Below that any link may be planted, so the rest is left for the owner to follow.
 */
export function followAsRoot(path: string, owner: Owner) {
  const existing: string[] = [];
  for (const step of ancestry(path)) {
    if (!pathExists(step)) break;
    existing.push(step);
    if (lstatSync(step).uid === owner.uid) break;
  }
  const last = existing.at(-1) ?? '/';
  const stats = lstatSync(last);
  const isLink = stats.uid === owner.uid && stats.isSymbolicLink();
  const reached = isLink ? last : realpathSync(last);
  return {
    reached,
    isLink,
    isOwners: lstatSync(reached).uid === owner.uid,
    path: join(reached, relative(last, path)),
  };
}

/** Makes a folder for `owner`. The missing ones above it belong to whoever has the one that they are in. */
export async function makeFolderFor(owner: Owner, path: string, modeAbove: number): Promise<void> {
  for (const folder of ancestry(path).filter((one) => !pathExists(one))) {
    const { uid, gid } = folder === path ? owner : statSync(dirname(folder));
    await mkdir(folder, 0o700);
    if (folder !== path) await chmod(folder, modeAbove);
    await lchown(folder, uid, gid);
    await syncPath(dirname(folder));
  }
}
