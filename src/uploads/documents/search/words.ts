/** Scripts that are written without spaces. Each character is a word, and a query is a phrase. */
const UNSPACED = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar']
  .map((script) => `\\p{scx=${script}}`)
  .join('');
const UNSPACED_LETTER = String.raw`[[\p{L}\p{N}]&&[${UNSPACED}]]`;
/** A soft hyphen, and the joiners that cannot be seen, do not part a word. */
const UNSEEN = String.raw`\u00ad\u200d\u2060`;
const WORD = new RegExp(
  String.raw`${UNSPACED_LETTER}[\p{M}\uff9e\uff9f]*|[[\p{L}\p{N}\p{M}${UNSEEN}]--${UNSPACED_LETTER}]{1,100}`,
  'gv',
);

/** Accents, the vowel marks of Arabic and Hebrew, and the stroke that stretches an Arabic word. */
const LEFT_OUT = new RegExp(
  String.raw`[\u0300-\u036f\u0640]|[\p{M}&&[\p{scx=Arabic}\p{scx=Hebrew}]]|[^\p{L}\p{N}\p{M}]`,
  'gv',
);

const BREAK_IN_WORD = /(?<=[\p{L}\p{M}])[-\u00ad\u2010] ?\n{1,2} ?(?=\p{L})/gu;

/** Letters that Unicode does not decompose, as they are typed without their key. */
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
  '\u0671': '\u0627',
};
const UNDECOMPOSED = new RegExp(`[${Object.keys(PLAIN_SPELLING).join('')}]`, 'g');

/** Raise it when the keys of a text change, so that every document is indexed again. */
export const KEYS_VERSION = 3;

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
  const bare = word.normalize('NFKD').replace(LEFT_OUT, '');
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

/**
 * The ways to read a text. A hyphen at the end of a line may break "green-house" or belong to
 * "frost-free". Only a dictionary could tell, so such a text is searched both ways.
 */
export function readingsOf(text: string): string[] {
  const joined = text.replace(BREAK_IN_WORD, '');
  return joined.length === text.length ? [text] : [text, joined];
}

/** Spaces part terms, except between quotes. No other character has a meaning. */
export function termsOf(query: string): Term[] {
  return (query.match(/"[^"]*"|\S+/g) ?? [])
    .map((term) => keysOf(term).slice(0, MAX_WORDS_PER_TERM))
    .filter((term) => term.length > 0)
    .slice(0, MAX_TERMS);
}
