// Preloaded into a server. Each follower that it starts lives as many days ago as the file
// TEST_DAYS_AGO then says.
if (process.argv[1]?.endsWith('follow/main.js')) {
  const days = process.getBuiltinModule('node:fs').readFileSync(process.env.TEST_DAYS_AGO, 'utf8');
  const { now } = Date;
  Date.now = () => now() - Number(days) * 86_400_000;
}
