// Preloaded into a server. Its followers meet each fault for as long as the folder TEST_FAULTS has
// a file of that name.
const fs = process.getBuiltinModule('node:fs');
const { execFileSync } = process.getBuiltinModule('node:child_process');
const { dirname } = process.getBuiltinModule('node:path');
const RUN_SQL = "require('better-sqlite3')(process.argv[1]).exec(process.argv[2])";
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
  // A document is made just before the follower fixes the database, and deleted just after.
  void import('../../dist/src/engine/timeline/follow/database-follower.js').then((follower) => {
    const { prototype } = follower.DatabaseFollower;
    const { fix } = prototype;
    let tries = 0;
    prototype.fix = async function (...args) {
      if (!has('brief document')) return fix.apply(this, args);
      const root = fs.readFileSync(`${process.env.TEST_FAULTS}/brief document`, 'utf8');
      // From its third try on, the follower takes a Cell that does not hold still.
      if (++tries === 3) fs.rmSync(`${process.env.TEST_FAULTS}/brief document`);
      const sql = (statement) =>
        execFileSync(process.execPath, ['-e', RUN_SQL, `${root}/relay.db`, statement], {
          cwd: dirname(process.argv[1]),
        });
      fs.writeFileSync(`${root}/outputs/brief.md`, 'brief');
      sql(`INSERT INTO documents (id, filename, original_name, mime_type, size, storage_path, created_at, updated_at)
           VALUES ('brief', 'brief.md', 'brief.md', 'text/markdown', 5, '${root}/outputs/brief.md', 1, 1)`);
      await fix.apply(this, args);
      sql("DELETE FROM documents WHERE id = 'brief'");
      fs.rmSync(`${root}/outputs/brief.md`);
    };
  });
  Date.now = () => now() - (has('clock set back') ? 3600_000 : 0);
  process.getBuiltinModule('node:module').syncBuiltinESMExports();
}
