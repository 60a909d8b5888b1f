import { CST, type Document, isScalar, Lexer, LineCounter, parseDocument, visit } from 'yaml';

const MAX_TOKENS = 1_000_000;
const MAX_ALIASES = 100;

/** Parses users' YAML in bounded time and memory. Throws an error that names the line. */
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
    throw new Error(`${fault.message} at line ${line}, column ${col}`);
  }
  return document.toJS({ maxAliasCount: 10 * MAX_ALIASES });
}

/** Lexing keeps nothing and is many times quicker than parsing. */
function refuseHeavyInput(text: string): void {
  let [tokens, aliases, previous] = [0, 0, ''];
  for (const token of new Lexer().lex(text)) {
    if (previous !== CST.SCALAR && CST.tokenType(token) === 'alias') aliases += 1;
    if (aliases > MAX_ALIASES) throw new Error(`More than ${MAX_ALIASES} aliases`);
    if (++tokens > MAX_TOKENS) throw new Error(`More than ${MAX_TOKENS} tokens`);
    previous = token;
  }
}

function findRepeatedKey(document: Document): { message: string; pos: [number] } | undefined {
  let fault: ReturnType<typeof findRepeatedKey>;
  visit(document, {
    Map(_key, { items }) {
      const seen = new Set<unknown>();
      for (const { value, range } of items.map(({ key }) => key).filter(isScalar)) {
        if (seen.has(value)) {
          fault ??= { message: `Repeated key "${String(value)}"`, pos: [range?.[0] ?? 0] };
        }
        seen.add(value);
      }
    },
  });
  return fault;
}
