// Preloaded into a command, so that every volume seems to have TEST_FREE_BYTES left.
const { promises } = process.getBuiltinModule('node:fs');
const { statfs } = promises;
promises.statfs = async (path) => {
  const volume = await statfs(path);
  return { ...volume, bavail: Math.floor(process.env.TEST_FREE_BYTES / volume.bsize) };
};
process.getBuiltinModule('node:module').syncBuiltinESMExports();
