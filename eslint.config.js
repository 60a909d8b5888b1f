import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import tseslint from 'typescript-eslint';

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

const layering = [
  restrict('engine', [
    { regex: fromTopLevel([...families, 'platform', 'cli']), message: 'The engine stands alone.' },
    { regex: '^(@nestjs/|typeorm|express)', message: 'The engine knows no framework.' },
  ]),
  restrict('engine/policy', [
    {
      regex: '^(?!\\./|(cron|cronstrue|luxon|pretty-bytes|zod)$)',
      allowTypeImports: true,
      message: 'A policy is pure: it is given its facts and the time.',
    },
  ]),
  restrict('platform', [
    { regex: fromTopLevel([...families, 'cli']), message: 'The platform knows no family.' },
  ]),
  ...Object.entries(FAMILIES).map(([family, uses]) => {
    const strangers = families.filter((other) => other !== family && !uses.includes(other));
    return restrict(family, [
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
    rules: {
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
      globals: { process: 'readonly', console: 'readonly', Buffer: 'readonly', URL: 'readonly' },
    },
  },
  layering,
);
