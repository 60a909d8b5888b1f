// Preloaded into a server. Its followers meet each fault for as long as the folder TEST_FAULTS has
// a file of that name.
const fs = process.getBuiltinModule('node:fs');
const has = (fault) => fs.existsSync(`${process.env.TEST_FAULTS}/${fault}`);

if (process.argv[1]?.endsWith('follow/main.js')) {
  if (has('no new follower')) process.exit(1);
  const [{ watch }, { statfs }, { now }] = [fs, fs.promises, Date];
  fs.watch = (path, listener) => {
    if (has('no watches')) throw Object.assign(new Error('No watch is left'), { code: 'ENOSPC' });
    return watch(path, (...event) => has('no events') || listener(...event));
  };
  fs.promises.statfs = async (path) => ({
    ...(await statfs(path)),
    ...(has('full disk') && { bavail: 0 }),
  });
  Date.now = () => now() - (has('clock set back') ? 3600_000 : 0);
  process.getBuiltinModule('node:module').syncBuiltinESMExports();
}
