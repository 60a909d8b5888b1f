import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';

const folder = join(tmpdir(), `relay-ops-path-${randomUUID()}`);

/** What a Linux system has before anything is installed on it. */
const BASE_TOOLS = `
  awk base64 basename bash cat chmod chown cmp cp cut date dd df diff dirname du echo env expr false find
  grep gunzip gzip head id kill ln ls mkdir mkfifo mktemp mount mv od printf pwd readlink realpath
  rm rmdir sed seq sh sha256sum sleep sort stat sync tail tar tee test touch tr true truncate
  umount uname uniq unshare wc xargs yes`
  .trim()
  .split(/\s+/);

/**
 * Replaces PATH with one folder that holds Node and the base tools, so that every run of the tests
 * is a run on a fresh machine. A test that needs more fails everywhere, until it asks for its
 * program through `describeWithProgram`, which also skips it where that is not installed.
 * Returns the machine's own PATH, the folder, and the way back.
 */
export function useBarePath() {
  const hostPath = process.env.PATH ?? '';
  // Threads and warm processes outlive a spec file and remember the PATH, so its name stays.
  mkdirSync(folder);
  symlinkSync(process.execPath, join(folder, 'node'));
  for (const tool of BASE_TOOLS) {
    const installed = hostPath
      .split(delimiter)
      .map((directory) => join(directory, tool))
      .find(existsSync);
    if (installed) symlinkSync(installed, join(folder, tool));
  }
  process.env.PATH = folder;
  // `setup` remembers its Cell there, which must not be in the settings of whoever runs the tests.
  process.env.XDG_CONFIG_HOME = join(folder, '.config');

  const restore = () => {
    process.env.PATH = hostPath;
    rmSync(folder, { recursive: true, force: true });
  };
  return { hostPath, folder, restore };
}
