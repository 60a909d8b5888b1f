// Preloaded into a command, so that every volume seems to have TEST_FREE_BYTES left.
const { promises } = process.getBuiltinModule('node:fs');
const { statfs } = promises;
promises.statfs = async (path) => ({
  ...(await statfs(path)),
  bsize: 1,
  bavail: Number(process.env.TEST_FREE_BYTES),
});
process.getBuiltinModule('node:module').syncBuiltinESMExports();
