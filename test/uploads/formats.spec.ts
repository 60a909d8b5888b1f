import { beforeAll, describe, expect, it } from '@jest/globals';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import { startCell } from '../support/test-cell.js';
import { extracted, fixture, settledDocument } from './support.js';

let cell;
beforeAll(async () => {
  cell = await startCell();
});

const OFFICE = 'application/vnd.openxmlformats-officedocument';
const ready = (extractedText) => ({ status: 'ready', extractedText, processingError: null });

const DOCX_TEXT = [
  'Fernbank Nursery\nGlasshouse Road',
  'Sixty lavender plugs for the café terrace',
  'Trays',
  'Five',
  '\nReceived\tGoods inward',
  '\tKeep from frost',
].join('\n\n');
const XLSX_TEXT = `--- Sheet: Orders ---
Item,Due,Trays,Cost
Wild thyme,14/03/2026,3,3.3
Rosemary,15/03/2026 09:30,12,24

--- Sheet: Été ---
Opens,08:15,TRUE`;
const BEDS = Array.from({ length: 10 }, (_, index) => `Bed ${index + 2}`);
const PPTX_TEXT = ['Season plan Seedlings & bulbs by April', ...BEDS].join('\n\n');
const PDF_TEXT = expect.stringMatching(
  /^Fernbank Nursery\nGlasshouse Road\nSixty lavender plugs for the café terrace[^]*\n\nReceived Goods inward$/,
);

describe.each([
  ['delivery-note.pdf', 'application/pdf', PDF_TEXT],
  [
    'cjk-character-maps.pdf',
    'application/pdf',
    '東京支店の売上報告\n上海仓库库存\n서울 매출 보고서',
  ],
  ['delivery-note.docx', `${OFFICE}.wordprocessingml.document`, DOCX_TEXT],
  ['orders.xlsx', `${OFFICE}.spreadsheetml.sheet`, XLSX_TEXT],
  [
    'uncalculated.xlsx',
    `${OFFICE}.spreadsheetml.sheet`,
    '--- Sheet: Stock ---\nItem,Count\nTrowels,4\nTotal,',
  ],
  ['season-plan.pptx', `${OFFICE}.presentationml.presentation`, PPTX_TEXT],
  ['swatch.png', 'image/png', 'Image: 12x7\nFormat: png'],
  ['swatch.jpg', 'image/jpeg', 'Image: 12x7\nFormat: jpg'],
  ['swatch.gif', 'image/gif', 'Image: 12x7\nFormat: gif'],
  ['swatch.webp', 'image/webp', 'Image: 12x7\nFormat: webp'],
])('%s', (name, type, text) => {
  it('is read by its declared type', async () => {
    expect(await extracted(cell, 'no-extension', fixture(name), type)).toMatchObject(ready(text));
  });

  it('is read by its extension where the type is generic or wrong', async () => {
    for (const wrong of ['application/octet-stream', 'text/plain', 'application/pdf']) {
      const document = await extracted(cell, name.toUpperCase(), fixture(name), wrong);
      expect(document).toMatchObject({ ...ready(text), mimeType: wrong });
    }
  });
});

describe('text', () => {
  const text = 'item,price\n“Crème” brûlée,€4\n';
  const utf16 = () => Buffer.from(`\ufeff${text}`, 'utf16le');

  it.each([
    ['UTF-8', text],
    ['UTF-8 with a byte order mark', `\ufeff${text}`],
    ['UTF-16 LE', utf16()],
    ['UTF-16 BE', utf16().swap16()],
    ['Windows-1252', Buffer.from('item,price\n\x93Cr\xe8me\x94 br\xfbl\xe9e,\x804\n', 'latin1')],
    ['Windows line ends', text.replaceAll('\n', '\r\n')],
    ['an export that leaves a NUL', text.replace(',', '\0,')],
    ['old Mac line ends', text.replaceAll('\n', '\r')],
  ])('is the same in %s', async (_name, content) => {
    expect(await extracted(cell, 'a.txt', content, 'text/plain')).toMatchObject(ready(text));
    expect(await extracted(cell, 'a.csv', content, 'text/csv')).toMatchObject(ready(text));
  });

  it.each([
    ['prices', 'text/csv; charset=utf-8'],
    ['prices', 'application/x-yaml'],
    ['prices.csv', 'application/vnd.ms-excel'],
    ['prices.csv', `${OFFICE}.spreadsheetml.sheet`],
    ['prices.tsv', 'application/octet-stream'],
    ['prices.json', 'application/octet-stream'],
    ['prices.py', 'application/octet-stream'],
    ['prices.ts', 'video/mp2t'],
    ['prices.ts', 'text/plain'],
    ['prices.srt', 'text/plain'],
  ])('is read from %s declared as %s', async (name, type) => {
    expect(await extracted(cell, name, text, type)).toMatchObject(ready(text));
  });

  it.each([
    ['Windows-1252 that ends in an accent', Buffer.from('café', 'latin1'), 'café'],
    ['cut UTF-8', Buffer.from('é €').subarray(0, -1), 'Ã© â‚'],
    ['cut UTF-8 with a byte order mark', Buffer.from('\ufeffé €').subarray(0, -1), 'é \ufffd'],
  ])('is read as documented from %s', async (_name, content, expected) => {
    expect(await extracted(cell, 'a.txt', content)).toMatchObject(ready(expected));
  });

  it('is read where the stored type has parameters', async () => {
    const own = await startCell();
    const { id } = (await own.http.upload('prices', text)).body;
    await settledDocument(own, id);
    const type = 'Application/JSON; charset=UTF-8';
    own.sql("UPDATE documents SET mime_type = ?, status = 'uploaded' WHERE id = ?", type, id);
    await own.restart();
    expect(await settledDocument(own, id)).toMatchObject(ready(text));
  });

  it('is cut at the limit, between characters', async () => {
    const kept = 'a'.repeat(1_999_999);
    const document = await extracted(cell, 'long.txt', `${kept}📈 and more`);
    expect(document.extractedText === kept).toBe(true);
    expect(document.status).toBe('ready');
    expect(document.processingError).toBe('Only the first 2000000 characters were kept');
  });
});

async function textAfterEdit(name, part, pattern, replacement) {
  const parts = unzipSync(fixture(name));
  parts[part] = strToU8(strFromU8(parts[part]).replace(pattern, replacement));
  return (await extracted(cell, name, zipSync(parts))).extractedText;
}

it('reads slides in the order in which they are shown', async () => {
  const firstTwo = /(<p:sldId [^>]*>)(<p:sldId [^>]*>)/;
  const text = await textAfterEdit('season-plan.pptx', 'ppt/presentation.xml', firstTwo, '$2$1');
  expect(text).toMatch(/^Bed 2\n\nSeason plan/);
});

it.each(['date1904="1"', 'date1904="true"'])('reads dates and times under %s', async (flag) => {
  const text = await textAfterEdit('orders.xlsx', 'xl/workbook.xml', '<workbookPr', `$& ${flag}`);
  expect(text).toMatch(/thyme,15\/03\/2030[^]*Opens,08:15,/);
});

it('keeps a cell with a comma apart from its neighbours', async () => {
  const text = await textAfterEdit('orders.xlsx', 'xl/sharedStrings.xml', 'Due', 'Due, "firm"');
  expect(text).toContain('Item,"Due, ""firm""",Trays');
});

it('leaves any other type ready, without text', async () => {
  expect(await extracted(cell, 'song.mp3', 'x', 'audio/mpeg')).toMatchObject({
    status: 'ready',
    extractedText: null,
    processingError: 'No processor for MIME type: audio/mpeg',
  });
});

it.each([
  ['photos.zip', 'application/zip'],
  ['tour.MP4', 'video/mp4'],
  ['shelf.heic', 'image/heic'],
])('leaves %s ready where its part has no type', async (name, type) => {
  const part = `Content-Disposition: form-data; name="file"; filename="${name}"\r\n\r\n\0\0\0\x01`;
  const { body } = await cell.http.post('/api/uploads', `--b\r\n${part}\r\n--b--\r\n`, {
    'Content-Type': 'multipart/form-data; boundary=b',
  });
  expect(await settledDocument(cell, body.id)).toMatchObject({
    status: 'ready',
    extractedText: null,
    processingError: `No processor for MIME type: ${type}`,
  });
});

it.each([
  ['truncated.pdf', fixture('delivery-note.pdf').subarray(0, 9000), /as PDF: it is cut off/],
  ['password.pdf', fixture('password.pdf'), /as PDF: No password given/],
  ['empty.pdf', Buffer.alloc(0), /as PDF: .*empty/],
  ['truncated.docx', fixture('delivery-note.docx').subarray(0, 2000), /as DOCX: invalid zip/],
  ['old.xlsx', Buffer.from('d0cf11e0a1b11ae1', 'hex'), /as XLSX: it is protected by a password/],
  ['renamed.pptx', fixture('orders.xlsx'), /as PPTX: it has no part presentation.xml/],
  ['empty.xlsx', Buffer.alloc(0), /as XLSX: it is empty/],
  ['archive.txt', fixture('orders.xlsx'), /as text: it is binary/],
  ['words.png', Buffer.from('not a picture'), /as image: /],
  ['unmarked.txt', Buffer.from('two bytes each', 'utf16le'), /UTF-16 without a byte order mark/],
])('ends %s in an error that names the cause, and still serves it', async (name, bytes, cause) => {
  const document = await extracted(cell, name, bytes);
  expect(document).toMatchObject({
    status: 'error',
    extractedText: null,
    processingError: expect.stringMatching(cause),
  });
  expect((await cell.http.get(`/api/uploads/${document.id}`)).bytes.equals(bytes)).toBe(true);
});
