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
  resolver: '<rootDir>/test/support/jest/resolver.cjs',
  transform: {
    [`^${root}(src|dist/node_modules)/`]: '<rootDir>/test/support/jest/stand-in.js',
    '\\.ts$': ['ts-jest', { useESM: true }],
  },
  transformIgnorePatterns: ['<rootDir>/node_modules/'],
};
