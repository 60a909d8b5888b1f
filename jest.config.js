import { availableParallelism } from 'node:os';

export default {
  roots: ['<rootDir>/test'],
  testRegex: '\\.spec\\.ts$',
  // It installs from the registry, so it runs on its own: `npm run test:package`.
  testPathIgnorePatterns: ['/test/package/'],
  testTimeout: 120_000,
  // One more than there are cores, because specs also wait: for schedules, locks and the disk.
  maxWorkers: Math.min(availableParallelism() + 1, 8),
  workerIdleMemoryLimit: '1GB',
  extensionsToTreatAsEsm: ['.ts'],
  resolver: '<rootDir>/test/support/resolver.cjs',
  transform: { '\\.ts$': ['ts-jest', { useESM: true }] },
  setupFiles: ['<rootDir>/test/support/reset-sqlite-addon.cjs'],
};
