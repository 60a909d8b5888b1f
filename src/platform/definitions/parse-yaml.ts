import { CST, type Document, isScalar, Lexer, LineCounter, parseDocument, visit } from 'yaml';

export const MAX_DEPTH = 64;
const MAX_TOKENS = 1_000_000;
const MAX_ALIASES = 100;
const EXCERPT_LENGTH = 80;

interface Fault {
  message: string;
  pos: [start: number, end: number];
}

/** Parses users' YAML in bounded time and memory. Throws an error that shows the line. */
export function parseYaml(text: string): unknown {
  refuseHeavyInput(text);
  const lineCounter = new LineCounter();
  const document = parseDocument(text, {
    lineCounter,
    merge: true,
    resolveKnownTags: false,
    prettyErrors: false,
    logLevel: 'error',
    // The library's own check takes quadratic time.
    uniqueKeys: false,
  });
  const fault = document.errors[0] ?? findRepeatedKey(document);
  if (fault) {
    const { line, col } = lineCounter.linePos(fault.pos[0]);
    const excerpt = excerptOf(text, fault.pos[0] - col + 1);
    throw new Error(`${fault.message} at line ${line}, column ${col}: ${excerpt}`);
  }
  return document.toJS({ maxAliasCount: 10 * MAX_ALIASES });
}

/** Lexing keeps nothing and is many times quicker than parsing. */
function refuseHeavyInput(text: string): void {
  let [tokens, aliases, depth, previous] = [0, 0, 0, ''];
  for (const token of new Lexer().lex(text)) {
    const type = previous === CST.SCALAR ? 'scalar' : CST.tokenType(token);
    if (type === 'alias') aliases += 1;
    if (type === 'flow-seq-start' || type === 'flow-map-start') depth += 1;
    if (type === 'flow-seq-end' || type === 'flow-map-end') depth -= 1;
    if (aliases > MAX_ALIASES) throw new Error(`More than ${MAX_ALIASES} aliases`);
    if (Math.abs(depth) > MAX_DEPTH) throw new Error(`More than ${MAX_DEPTH} unmatched brackets`);
    if (++tokens > MAX_TOKENS) throw new Error(`More than ${MAX_TOKENS} tokens`);
    previous = token;
  }
}

function findRepeatedKey(document: Document): Fault | undefined {
  let fault: Fault | undefined;
  visit(document, {
    Map(_key, { items }) {
      const seen = new Set<unknown>();
      for (const { value, range } of items.map(({ key }) => key).filter(isScalar)) {
        if (seen.has(value) && range)
          fault ??= { message: 'Repeated key', pos: [range[0], range[1]] };
        seen.add(value);
      }
    },
  });
  return fault;
}

/** Tabs and no-break spaces are named, since they break YAML and look like spaces. */
function excerptOf(text: string, lineStart: number): string {
  return text
    .slice(lineStart, lineStart + EXCERPT_LENGTH)
    .replace(/\n.*/s, '')
    .replaceAll('\t', '<tab>')
    .replaceAll('\u00a0', '<no-break space>');
}
