/** Scripts that are written without spaces. Each character is a word, and a query is a phrase. */
const UNSPACED = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar']
  .map((script) => `\\p{scx=${script}}`)
  .join('');
const UNSPACED_LETTER = String.raw`[[\p{L}\p{N}]&&[${UNSPACED}]]`;
const WORD = new RegExp(
  String.raw`${UNSPACED_LETTER}[\p{M}\uff9e\uff9f]*|[[\p{L}\p{N}\p{M}]--${UNSPACED_LETTER}]{1,100}`,
  'gv',
);

/** Capitals that Unicode does not decompose, as they are typed without their key. */
const PLAIN_SPELLING: Record<string, string> = {
  Æ: 'AE',
  Ð: 'D',
  Đ: 'D',
  Ħ: 'H',
  Ł: 'L',
  Ø: 'O',
  Œ: 'OE',
  ẞ: 'SS',
  Ŧ: 'T',
  Þ: 'TH',
};
const UNDECOMPOSED = new RegExp(`[${Object.keys(PLAIN_SPELLING).join('')}]`, 'g');

/** Raise it when the keys of a text change, so that every document is indexed again. */
export const KEYS_VERSION = 2;

const MAX_TERMS = 32;
const MAX_WORDS_PER_TERM = 32;

export interface Word {
  /** What is compared: the word without case, accents or width. */
  key: string;
  start: number;
  end: number;
}

/** The keys of words that must follow each other. The last may be only the start of a word. */
export type Term = string[];

function keyOf(word: string): string {
  if (/^\w+$/.test(word)) return word.toUpperCase();
  const bare = word.normalize('NFKD').replace(/[\u0300-\u036f]|[^\p{L}\p{N}\p{M}]/gu, '');
  return bare
    .toUpperCase()
    .replace(UNDECOMPOSED, (letter) => PLAIN_SPELLING[letter] ?? letter)
    .normalize();
}

/** The words of `keysOf` with their places, for a `text` in NFC. */
export function* wordsOf(text: string): Generator<Word> {
  for (const { 0: word, index: start } of text.matchAll(WORD)) {
    const key = keyOf(word);
    if (key) yield { key, start, end: start + word.length };
  }
}

export function keysOf(text: string): string[] {
  return (text.normalize().match(WORD) ?? []).map(keyOf).filter(Boolean);
}

/** Spaces part terms, except between quotes. No other character has a meaning. */
export function termsOf(query: string): Term[] {
  return (query.match(/"[^"]*"|\S+/g) ?? [])
    .map((term) => keysOf(term).slice(0, MAX_WORDS_PER_TERM))
    .filter((term) => term.length > 0)
    .slice(0, MAX_TERMS);
}
