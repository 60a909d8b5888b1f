import type { SnippetSegmentDto } from '../document.dto.js';
import { readingsOf, type Term, type Word, wordsOf } from './words.js';

const [CHARACTERS_BEFORE, CHARACTERS_AFTER] = [60, 140];

interface Span {
  start: number;
  end: number;
}

/**
 * The passage around the first match; undefined without one. FTS5's own `snippet()` needs a second
 * copy of every text, and time that grows with the square of the matches.
 */
export function snippetOf(source: string, terms: Term[]): SnippetSegmentDto[] | undefined {
  for (const reading of readingsOf(source.normalize())) {
    const passage = passageOf(reading, terms);
    if (passage) return passage;
  }
  return undefined;
}

function passageOf(text: string, terms: Term[]): SnippetSegmentDto[] | undefined {
  const matches = firstMatches(text, terms);
  const [first] = matches;
  if (!first) return undefined;

  const segments: SnippetSegmentDto[] = [];
  let position = Math.max(0, first.start - CHARACTERS_BEFORE);
  const takeUpTo = (end: number, match: boolean) => {
    if (end <= position) return;
    const passage = text.slice(position, end).replace(/\p{Surrogate}/gu, '');
    segments.push({ text: passage.replace(/\s+/g, ' '), match });
    position = end;
  };
  if (position > 0) segments.push({ text: '…', match: false });
  for (const { start, end } of matches) {
    takeUpTo(start, false);
    takeUpTo(end, true);
  }
  takeUpTo(Math.min(text.length, first.end + CHARACTERS_AFTER), false);
  if (position < text.length) segments.push({ text: '…', match: false });
  return segments;
}

function firstMatches(text: string, terms: Term[]): Span[] {
  const longest = Math.max(...terms.map((term) => term.length));
  const matches: Span[] = [];
  const recent: Word[] = [];
  for (const word of wordsOf(text)) {
    if (matches[0] && word.start >= matches[0].end + CHARACTERS_AFTER) break;
    if (recent.push(word) > longest) recent.shift();
    for (const term of terms) {
      const opening = recent.at(-term.length);
      if (opening && endsWithTerm(recent, term)) {
        matches.push({ start: opening.start, end: word.end });
      }
    }
  }
  return matches.sort((a, b) => a.start - b.start);
}

function endsWithTerm(words: Word[], term: Term): boolean {
  return term.every((key, index) => {
    const found = words.at(index - term.length)?.key;
    return index === term.length - 1 ? found?.startsWith(key) : found === key;
  });
}
