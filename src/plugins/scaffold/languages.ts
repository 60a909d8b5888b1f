/** How a scaffolded server is written and started in one language. */
interface Language {
  command: string;
  extension: string;
  /** Source code for `value`, in which nothing that the value holds can become code. */
  literal: (value: object) => string;
}

const PYTHON_WORDS: Record<string, string> = { true: 'True', false: 'False', null: 'None' };

// Indented JSON has no line break inside a string, so what touches one is never a user's text.
export const LANGUAGES = {
  python: {
    command: 'python3',
    extension: 'py',
    literal: (value) =>
      JSON.stringify(value, null, 4).replace(
        /(true|false|null)(?=,?\n)/g,
        (word) => PYTHON_WORDS[word] ?? word,
      ),
  },
  node: {
    command: 'node',
    extension: 'mjs',
    // Unless it is computed, this key would set the object's prototype.
    literal: (value) =>
      JSON.stringify(value, null, 2).replace(/(\n *)"__proto__":/g, '$1["__proto__"]:'),
  },
} satisfies Record<string, Language>;
