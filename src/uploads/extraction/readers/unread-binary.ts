import { CFB } from '@e965/xlsx';
import { notifyOfPicture, type ReaderContext, UNREAD_OBJECT } from './reader.js';
import { marginText } from './sheet-notes.js';

// The libraries that read DOC and XLS pass over some parts in silence. These functions find such
// parts, so that the user is told. The records are those of [MS-ODRAW], [MS-DOC] and [MS-XLS].

/** The record of a JPEG or a PNG begins with one of these, and its length follows. */
const PICTURE_HEADERS = ['a0461df0', '006e1ef0'].map((hex) => Buffer.from(hex, 'hex'));

function notifyOfPictures(bytes: Buffer, context: ReaderContext): void {
  for (const header of PICTURE_HEADERS) {
    for (
      let at = bytes.indexOf(header);
      at >= 0 && at + 8 <= bytes.length;
      at = bytes.indexOf(header, at + 1)
    ) {
      const length = bytes.readUInt32LE(at + 4);
      if (length < bytes.length) notifyOfPicture(length, context);
    }
  }
}

/** A DOC has one stream of this name, and each embedded object, such as a chart, has another. */
const CLASS_STREAM = Buffer.from('\x01CompObj', 'utf16le');

export function notifyOfUnreadDoc(bytes: Buffer, context: ReaderContext): void {
  notifyOfPictures(bytes, context);
  if (bytes.indexOf(CLASS_STREAM) !== bytes.lastIndexOf(CLASS_STREAM))
    context.notify(UNREAD_OBJECT);
}

const [HEADER, FOOTER, OBJECT, TEXT_OF_OBJECT, CHART] = [0x14, 0x15, 0x5d, 0x1b6, 0x1002];
const COMMENT_OBJECT = 0x19;

const compoundFiles = CFB as {
  read(bytes: Buffer, options: { type: 'buffer' }): object;
  find(file: object, name: string): { content: Uint8Array | number[] } | null;
};

export function notifyOfUnreadXls(bytes: Buffer, context: ReaderContext): void {
  notifyOfPictures(bytes, context);
  const stream = compoundFiles.find(compoundFiles.read(bytes, { type: 'buffer' }), '/Workbook');
  const unread = new Set<string>();
  let isComment = false;
  for (const { type, data } of recordsOf(Buffer.from(stream?.content ?? []))) {
    if (type === OBJECT) isComment = data[4] === COMMENT_OBJECT;
    else if (type === CHART) unread.add('charts');
    else if (type === TEXT_OF_OBJECT && !isComment && (data[10] || data[11]))
      unread.add('text boxes');
    else if (type === HEADER || type === FOOTER) {
      const text = data.toString(data[2] ? 'utf16le' : 'latin1', 3);
      if (marginText(text)) unread.add(type === HEADER ? 'headers' : 'footers');
    }
  }
  if (unread.size > 0)
    context.notify(
      `Its ${new Intl.ListFormat('en-GB').format([...unread].sort())} were not read. Save the file as XLSX to have them read.`,
    );
}

function* recordsOf(stream: Buffer): Generator<{ type: number; data: Buffer }> {
  for (let at = 0; at + 4 <= stream.length;) {
    const end = at + 4 + stream.readUInt16LE(at + 2);
    yield { type: stream.readUInt16LE(at), data: stream.subarray(at + 4, end) };
    at = end;
  }
}
