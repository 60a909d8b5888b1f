import { availableParallelism } from 'node:os';

const root = import.meta.dirname.replace(/\W/g, '\\$&') + '/';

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
  testEnvironment: '<rootDir>/test/support/jest/environment.js',
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  transform: {
    // The console is built as one bundle, so the tests of its logic load its source.
    [`^${root}src/(?!console/web/)|/node_modules/`]: '<rootDir>/test/support/jest/built-program.js',
    '\\.ts$': ['ts-jest', { useESM: true }],
  },
  transformIgnorePatterns: [
    '/node_modules/(?!(@aws-sdk|@nestjs|age-encryption|better-sqlite3|playwright-core|typeorm)/)',
  ],
};
