export default {
  roots: ['<rootDir>/test'],
  testRegex: '\\.spec\\.ts$',
  // It rebuilds `dist`, so it runs on its own: `npm run test:package`.
  testPathIgnorePatterns: ['/test/package/'],
  testTimeout: 120_000,
  maxWorkers: 2,
  workerIdleMemoryLimit: '1GB',
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  transform: { '\\.ts$': ['ts-jest', { useESM: true }] },
  setupFiles: ['<rootDir>/test/support/reset-sqlite-addon.cjs'],
};
