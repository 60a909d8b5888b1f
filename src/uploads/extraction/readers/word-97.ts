import { createRequire } from 'node:module';
import office from 'officecrypto-tool';
import { joinDistinct, type Reader } from './reader.js';
import { notifyOfUnreadDoc } from './unread-binary.js';

const PARTS = [
  'getBody',
  'getTextboxes',
  'getFootnotes',
  'getEndnotes',
  'getHeaders',
  'getAnnotations',
] as const;

type WordDocument = Record<(typeof PARTS)[number], (options: { filterUnicode: boolean }) => string>;

// The library has no types, and its entry file hides the class that is extended below.
const require = createRequire(import.meta.url);
const BufferReader = require('word-extractor/lib/buffer-reader.js') as new (
  bytes: Buffer,
) => object;
const OleExtractor = require('word-extractor/lib/word-ole-extractor.js') as new () => {
  extract(reader: object): Promise<WordDocument>;
  writeCharacterProperties(): void;
};

class WholeTextExtractor extends OleExtractor {
  override writeCharacterProperties(): void {
    // This step only removes what tracked changes deleted, and it takes letter-spaced text for
    // deleted too. To keep a deletion does less harm than to lose a heading.
  }
}

export const read: Reader = async (bytes, context) => {
  const damaged = 'it is damaged, or older than Word 97. Save it as DOCX.';
  const document = await extract(bytes).catch((cause: unknown) => {
    throw new Error(damaged, { cause });
  });
  if (!document) throw new Error('it is protected by a password.');
  notifyOfUnreadDoc(bytes, context);
  // The filter would turn quotes and dashes into ASCII.
  const texts = PARTS.map((part) => document[part]({ filterUnicode: false }));
  return joinDistinct(texts, '\n\n').replace(/\n{3,}/g, '\n\n');
};

/** An encrypted file gives nothing, where the library would give noise. */
async function extract(bytes: Buffer): Promise<WordDocument | undefined> {
  if (office.isEncrypted(bytes)) return undefined;
  return new WholeTextExtractor().extract(new BufferReader(bytes));
}
