import { readdirSync } from 'node:fs';
import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import tseslint from 'typescript-eslint';
import { modulePaths } from './scripts/eslint-module-paths.js';

/** Each family, with the families whose module and exported services it may import. */
const FAMILIES = {
  health: [],
  workspace: [],
  uploads: [],
  snapshots: [],
  plugins: [],
  telemetry: [],
  diagnostics: [],
  console: [],
  recovery: ['snapshots'],
  data: ['uploads'],
  monitoring: [],
};
const families = Object.keys(FAMILIES);

const fromTopLevel = (folders, file = '') => `^(\\.\\./)+(${folders.join('|')})/${file}`;
const restrict = (folder, patterns) => ({
  files: [`src/${folder}/**`],
  rules: { 'no-restricted-imports': ['error', { patterns }] },
});

const NO_CYCLES = { selector: 'Identifier[name="forwardRef"]', message: 'Modules form no cycle.' };

/** Each folder of the engine imports only those before it. The files beside them build on all. */
const ENGINE_FOLDERS = ['base', 'policy', 'store', 'snapshots', 'restore', 'timeline', 'offsite'];
const ENGINE_FILES = readdirSync('src/engine').flatMap(
  (name) => /^(.+)\.ts$/.exec(name)?.[1] ?? [],
);

const STANDS_ALONE = [
  // `snapshots` is also a folder of the engine, so that family is told by its files' names.
  {
    regex: fromTopLevel([...families.filter((name) => name !== 'snapshots'), 'platform', 'cli']),
    message: 'The engine stands alone.',
  },
  { regex: '\\.(module|controller|service|dto)\\.js$', message: 'The engine stands alone.' },
  { regex: '^(@nestjs/|typeorm|express)', message: 'The engine knows no framework.' },
];
const PURE = {
  regex: '^(?!\\./|(cron|cronstrue|luxon|pretty-bytes|zod)(/|$))',
  allowTypeImports: true,
  message: 'A policy is pure: it is given its facts and the time.',
};
/** `base` and `policy` are collections of small modules, which are imported one by one. */
const ENTRY_FILES = {
  regex: `engine/(${[...ENGINE_FOLDERS.slice(2), 'alerts'].join('|')})/(?!index\\.js$)`,
  message: 'Import a feature of the engine through its index.ts.',
};

const layering = [
  restrict('engine', STANDS_ALONE),
  ...ENGINE_FOLDERS.map((folder, level) => {
    const above = [
      ...ENGINE_FOLDERS.slice(level + 1).map((name) => `${name}/`),
      'alerts/',
      `(${ENGINE_FILES.join('|')})\\.js$`,
    ];
    // The pattern climbs exactly to `src/engine`, so each depth has its own.
    return [1, 2, 3].map((depth) => ({
      files: [`src/engine/${folder}/${'*/'.repeat(depth - 1)}*.ts`],
      rules: {
        'no-restricted-imports': [
          'error',
          {
            patterns: [
              ...STANDS_ALONE,
              ...(folder === 'policy' ? [PURE] : []),
              {
                regex: `^(\\.\\./){${depth}}(${above.join('|')})`,
                message: `${folder} imports only the folders below it.`,
              },
            ],
          },
        ],
      },
    }));
  }),
  restrict('cli', [ENTRY_FILES]),
  restrict('platform', [
    ENTRY_FILES,
    { regex: fromTopLevel([...families, 'cli']), message: 'The platform knows no family.' },
  ]),
  ...Object.entries(FAMILIES).map(([family, uses]) => {
    const strangers = families.filter((other) => other !== family && !uses.includes(other));
    return restrict(family, [
      ENTRY_FILES,
      { regex: fromTopLevel([...strangers, 'cli']), message: `Not a dependency of ${family}.` },
      ...uses.map((other) => ({
        regex: fromTopLevel([other], '(?!.*\\.(module|service|dto)\\.js$)'),
        message: `Use ${other} through its exported services.`,
      })),
    ]);
  }),
  restrict('console/web', [
    {
      regex: fromTopLevel(
        [...families, 'platform', 'engine', 'cli'],
        '(?!policy/|loading/problem-text)',
      ),
      allowTypeImports: true,
      message: 'The browser shares only types and pure rules with the server.',
    },
  ]),
];

export default defineConfig(
  globalIgnores(['dist', '.cell', '.ci/tools', 'templates', 'test/fixtures', 'test/golden']),
  js.configs.recommended,
  {
    files: ['**/*.{ts,tsx}'],
    ignores: ['test/**'],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { local: { rules: { 'module-paths': modulePaths } } },
    rules: {
      'local/module-paths': 'error',
      '@typescript-eslint/no-extraneous-class': ['error', { allowWithDecorator: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      // Nest uses classes as plain shapes: DTOs, entities and injection tokens.
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      '@typescript-eslint/no-misused-spread': 'off',
      'no-restricted-syntax': ['error', NO_CYCLES],
    },
  },
  {
    // What one family may import of another must not hand on the rest of it.
    files: ['src/**/*.{module,service,dto}.ts'],
    rules: {
      'no-restricted-syntax': [
        'error',
        NO_CYCLES,
        {
          selector: 'ExportAllDeclaration, ExportNamedDeclaration[declaration=null]',
          message: 'A re-export evades the import rule.',
        },
      ],
    },
  },
  { files: ['test/**/*.ts'], extends: [tseslint.configs.recommended] },
  {
    files: ['**/*.{js,mjs,cjs}'],
    languageOptions: {
      globals: {
        process: 'readonly',
        console: 'readonly',
        Buffer: 'readonly',
        URL: 'readonly',
        fetch: 'readonly',
        AbortSignal: 'readonly',
      },
    },
  },
  layering,
);
