import { beforeAll, describe, expect, it } from '@jest/globals';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import { useTimeZone } from '../support/time-zone.js';
import { useExtractor } from './extractor.js';
import { docx, epub, openDocument, pdf, photo, pptx, run, shape, xlsx, xml } from './samples.js';
import { fixture } from './support.js';

const { read, expectText } = useExtractor();

// The zone is far from UTC, so that a date which is read as local time shows.
beforeAll(() => useTimeZone('America/New_York'));

describe('DOCX', () => {
  const term = (text) => `<m:r><m:t>${text}</m:t></m:r>`;
  const box = `<w:txbxContent><w:p>${run('Boxed')}</w:p></w:txbxContent>`;

  it.each([
    [
      'a simple field',
      `${run('To ')}<w:fldSimple w:instr="AUTHOR">${run('Ida')}</w:fldSimple>`,
      'To Ida',
    ],
    ['a complex field', `<w:r><w:instrText>PAGE</w:instrText></w:r>${run('7')}`, '7'],
    ['soft hyphens', `${run('sour')}<w:r><w:softHyphen/></w:r>${run('dou\u00adgh')}`, 'sourdough'],
    ['a symbol', '<w:r><w:sym w:font="Symbol" w:char="F061"/></w:r>', 'α'],
    [
      'tracked changes',
      `<w:moveFrom>${run('old')}</w:moveFrom><w:ins>${run('new')}</w:ins>`,
      'new',
    ],
    [
      'a text box, once',
      `${run('Main')}<mc:AlternateContent><mc:Choice>${box}</mc:Choice><mc:Fallback>${box}</mc:Fallback></mc:AlternateContent>`,
      'Main\nBoxed',
    ],
    [
      'an equation',
      `<m:oMath><m:f><m:num>${term('flour+salt')}</m:num><m:den><m:sSup><m:e>${term('tins')}</m:e><m:sup>${term('2')}</m:sup></m:sSup></m:den></m:f></m:oMath>`,
      '(flour+salt)/(tins^2)',
    ],
  ])('gives %s', (_name, paragraph, text) => expectText('a.docx', docx(paragraph), text));

  it('gives headers, footers and comments after the body, each once', () => {
    const others = [
      ['comments', run('Too salty?')],
      ['header', run('Mill Lane')],
      ['header', run('Mill Lane')],
      ['footer', run('Draft')],
    ];
    return expectText(
      'a.docx',
      docx(run('Rye'), others),
      'Rye\n\nMill Lane\n\nDraft\n\nToo salty?',
    );
  });
});

it('gives the speaker notes of a PPTX, without their page number', () => {
  const notes = shape('body', 'Mention the oven') + shape('sldNum', '1');
  return expectText('a.pptx', pptx(shape('title', 'Costs'), notes), 'Costs\nMention the oven');
});

describe('a spreadsheet', () => {
  const sheet = (rows) => `--- Sheet: Data ---\n${rows}\n\n--- Sheet: Plot ---`;

  it.each([
    ['[h]:mm', '<v>1.25</v>', '30:00'],
    ['0.0%', '<v>0.256</v>', '25.6%'],
    ['#,##0.00 [$€]', '<v>1234.5</v>', '"1,234.50 €"'],
    ['00000', '<v>421</v>', '00421'],
    ['d mmm yyyy', '<v>46095</v>', '14 Mar 2026'],
    [0, '<v>4006381333931</v>', '4006381333931'],
    [14, '<v>46095</v>', '2026-03-14'],
    [14, '<v>2026-07-01T00:00:00</v>', '2026-07-01'],
    [22, '<v>2026-07-01T23:30:00</v>', '2026-07-01 23:30:00'],
    ['hh:mm', '<v>05:45:00</v>', '05:45'],
  ])('shows under the format %s the value %s', (format, value, text) => {
    const cell = `<c r="A1" s="1"${value.includes(':') ? ' t="d"' : ''}>${value}</c>`;
    return expectText('a.xlsx', xlsx(`<row r="1">${cell}</row>`, [format]), sheet(text));
  });

  it('gives cells that have no address, beyond the range that it declares', () => {
    const row = (...values) => `<row>${values.map((v) => `<c><v>${v}</v></c>`).join('')}</row>`;
    return expectText('a.xlsx', xlsx(row(1, 2) + row(3, 4)), sheet('1,2\n3,4'));
  });

  it('has the same layout in ODS', () => {
    const cell = (text, keys = 'office:value-type="string"') =>
      `<table:table-cell ${keys}><text:p>${text}</text:p></table:table-cell>`;
    const blanks = '<table:table-cell table:number-columns-repeated="1000"/>';
    const table = `<table:table table:name="Data">
      <table:table-row>${cell('Rye, dark')}${cell('25 %', 'office:value-type="percentage" office:value="0.25"')}${blanks}</table:table-row>
      <table:table-row>${cell('x', 'office:value-type="string" table:number-columns-repeated="2"')}</table:table-row>
      <table:table-row table:number-rows-repeated="1048000">${blanks}</table:table-row></table:table>`;
    const file = openDocument('spreadsheet', table, {
      'META-INF/manifest.xml': '<manifest:manifest xmlns:manifest="urn:manifest"/>',
      'styles.xml': xml('office:document-styles', ''),
    });
    return expectText('a.ods', file, '--- Sheet: Data ---\n"Rye, dark",25 %\nx,x');
  });
});

describe('PDF', () => {
  it('keeps a hyphen at the end of a line, which search reads both ways', () =>
    expectText(
      'a.pdf',
      pdf({ lines: ['Feed the sour-', 'dough daily.'] }),
      'Feed the sour-\ndough daily.',
    ));

  it('gives what was filled in, but no password', () => {
    const annotations = [
      '/Subtype/Widget/FT/Tx/T(name)/V(Ida Marsh)',
      '/Subtype/Widget/FT/Tx/T(pin)/Ff 8192/V(1234)',
      '/Subtype/Widget/FT/Ch/T(loaf)/Opt[[(r)(Dark rye)]]/V(r)',
      '/Subtype/Widget/FT/Btn/T(Sliced)/V/Yes',
      '/Subtype/Widget/FT/Btn/T(Wrapped)/V/Off',
      '/Subtype/FreeText/Contents(By Friday)',
    ];
    const text = 'Order\nIda Marsh\nDark rye\nSliced: Yes\nBy Friday';
    return expectText('a.pdf', pdf({ lines: ['Order'], annotations }), text);
  });

  it('says so where it has no text', async () => {
    expect((await read('a.pdf', pdf({}))).processingError).toMatch(/no text layer/);
  });
});

describe('a declared charset', () => {
  const bread = Buffer.from('f5ebe5e1', 'hex');

  it('counts as none where it names no charset', () =>
    expectText('a.txt', 'café', 'café', 'text/plain; charset=binary'));

  it('may stand in a page', () =>
    expectText('a.html', Buffer.concat([Buffer.from('<meta charset=cp1251>'), bread]), 'хлеб'));
});

const rtf = (text) => `{\\rtf1\\ansi\\ansicpg1252${text}}`;
const note =
  '<text:note><text:note-citation>1</text:note-citation><text:note-body><text:p>Stone-ground</text:p></text:note-body></text:note>';

it.each([
  [
    'page.html',
    `<title>Menu</title><style>p{color:red}</style><script>let a</script><h1>Bread</h1>
     <p hidden>Old</p><p>Cr&egrave;me <a href="/x">b<b>un</b></a></p><table><tr><td>Rye<td>Oat</table>`,
    'Menu\n\nBread\n\nCrème bun\n\nRye\nOat',
  ],
  [
    'word.rtf',
    rtf(String.raw`{\fonttbl{\f0 Arial;}{\f1\fcharset204 Arial;}{\f2\fcharset128 Gothic;}}{\info{\author Ida}}
{\header Mill\par}Caf\'e9 \u8364?5\par{\f1\'f5\'eb\'e5\'e1} {\f2\'83\'70\'83\'93}\par
{\field{\*\fldinst HYPERLINK x}{\fldrslt sour\-dough}}{\pict 00ff}\cell rye\cell\row`),
    'Café €5\nхлеб パン\nsourdough\trye\n\nMill',
  ],
  [
    'textedit.rtf',
    rtf('{\\fonttbl\\f0\\fswiss Helvetica;}\\f0 one\\\ntwo \\{3\\}'),
    'one\ntwo {3}',
  ],
  [
    'a.odt',
    openDocument(
      'text',
      `<text:h>Rye</text:h>\n<text:p>Fine${note} <text:span>fl</text:span>our<text:s text:c="2"/>only <draw:object href="./Sum"/></text:p>`,
      {
        'Sum/content.xml': '<math><mi>x</mi><mo>=</mo><mn>2</mn></math>',
        'styles.xml': xml(
          'office:document-styles',
          '<office:master-styles><style:master-page><style:footer><text:p>Draft</text:p></style:footer></style:master-page></office:master-styles>',
        ),
      },
    ),
    'Rye\n\nFine flour  only x = 2\n\nStone-ground\n\nDraft',
  ],
  [
    'a.odp',
    openDocument(
      'presentation',
      `<draw:page><draw:text-box><text:p>Costs</text:p></draw:text-box>
      <presentation:notes><text:p>Mention the oven</text:p></presentation:notes></draw:page>`,
    ),
    'Costs\n\nMention the oven',
  ],
  ['mac.eml', 'Subject: Rye\r\rIs it in?\r', 'Subject: Rye\n\nIs it in?'],
  ['a.epub', epub(), 'Rye\n\nKnead & rest.\n\nThen bake.'],
  [
    'a.eml',
    `From: Ida <ida@example.com>\nSubject: =?utf-8?q?Cr=C3=A8me?=\nContent-Type: multipart/mixed; boundary=b\n
--b\nContent-Type: text/html; charset=windows-1252\nContent-Transfer-Encoding: quoted-printable\n\n<p>Buns cost =802.</p>
--b\nContent-Type: text/csv; name=bill.csv\n\nBuns,2\n--b--\n`,
    'Subject: Crème\nFrom: Ida <ida@example.com>\nAttachments: bill.csv\n\nBuns cost €2.\n\n--- Attachment: bill.csv ---\nBuns,2',
  ],
])('gives the text of %s', (name, content, text) => expectText(name, content, text));

it.each([
  ['cut.rtf', '{\\rtf1 Half of', /as RTF: it is cut off/],
  ['note.eml', 'Only a note', /none of the headers/],
  [
    'locked.odt',
    openDocument('text', '', { 'META-INF/manifest.xml': '<m><encryption-data/></m>' }),
    /password/,
  ],
  [
    'locked.epub',
    epub({ 'META-INF/encryption.xml': '<e><CipherReference URI="book/a.xhtml"/></e>' }),
    /DRM/,
  ],
  ['sheet.docx', xlsx(''), /another kind of Office file/],
])('names what is wrong with %s', async (name, content, cause) => {
  expect(await read(name, content)).toMatchObject({
    status: 'error',
    processingError: expect.stringMatching(cause),
  });
});

it.each([
  ['a.txt', ' \n'],
  ['a.html', '<img src="a.png">'],
  ['a.rtf', rtf('')],
  ['a.docx', docx('')],
  ['a.pptx', pptx('', '')],
  ['a.xlsx', xlsx('')],
  ['a.odg', openDocument('drawing', '<draw:page/>')],
  ['a.eml', 'Content-Type: text/plain\n\n'],
  ['a.doc', ''],
])('says that %s has no text', async (name, content) => {
  expect(await read(name, content)).toMatchObject({
    status: 'ready',
    processingError: 'No text was found in the file.',
  });
});

describe('without tesseract', () => {
  const install = 'To read it by OCR, install the program tesseract (Debian: tesseract-ocr).';
  const picture = photo('Invoice');

  it.each([
    ['scan.pdf', pdf({ picture }), 'The PDF has'],
    ['stamped.pdf', pdf({ picture, lines: ['Scanned on Monday'] }), 'The PDF has'],
    ['mixed.pdf', pdf({ lines: ['Cover'] }, { picture }, { picture }), 'Page 2 and 1 more have'],
    ['photo.jpg', picture.jpeg, 'The picture has'],
  ])('%s says what to install', async (name, content, subject) => {
    expect(await read(name, content)).toMatchObject({
      status: 'ready',
      processingError: `${subject} no text layer. ${install}`,
    });
  });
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
    expect(await read('no-extension', fixture(name), type)).toMatchObject(ready(text));
  });

  it('is read by its extension where the type is generic or wrong', async () => {
    for (const wrong of ['application/octet-stream', 'text/plain', 'application/pdf']) {
      const document = await read(name.toUpperCase(), fixture(name), wrong);
      expect(document).toMatchObject(ready(text));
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
    expect(await read('a.txt', content, 'text/plain')).toMatchObject(ready(text));
    expect(await read('a.csv', content, 'text/csv')).toMatchObject(ready(text));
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
    expect(await read(name, text, type)).toMatchObject(ready(text));
  });

  it.each([
    ['Windows-1252 that ends in an accent', Buffer.from('café', 'latin1'), 'café'],
    ['UTF-8 that holds a replacement character', 'é \ufffd', 'é \ufffd'],
  ])('is read as documented from %s', async (_name, content, expected) => {
    expect(await read('a.txt', content)).toMatchObject(ready(expected));
  });

  it('is UTF-8 although its last character is cut, and says that one was lost', async () => {
    expect(await read('a.txt', Buffer.from('é €').subarray(0, -1))).toMatchObject({
      extractedText: 'é \ufffd',
      processingError: expect.stringContaining('could not be decoded'),
    });
  });

  const japanese = Buffer.from('8142937882', 'hex');

  it.each([
    ['a.txt', Buffer.from('\ufeffé €').subarray(0, -1), 'text/plain'],
    ['a.txt', Buffer.from('café', 'latin1'), 'text/plain; charset=utf-8'],
    ['a.csv', japanese, 'text/csv'],
    ['a.xls', japanese, 'application/vnd.ms-excel'],
    ['a.html', Buffer.from('<meta charset=utf-8>café', 'latin1'), 'text/html'],
    ['a.rtf', String.raw`{\rtf1\ansi\ansicpg65001 caf\'e9}`, 'text/rtf'],
    ['a.eml', Buffer.from('Content-Type: text/plain; charset=utf-8\n\ncafé', 'latin1'), ''],
  ])('says that bytes of %s could not be decoded (%#)', async (name, content, type) => {
    expect(await read(name, content, type)).toMatchObject({
      status: 'ready',
      processingError: expect.stringMatching(/could not be decoded.*`charset`/),
    });
  });

  it.each([
    ['a.eml', 'Content-Type: text/plain; charset=utf-8\n\n\xf5\xeb\xe5\xe1'],
    ['a.rtf', String.raw`{\rtf1\ansi\ansicpg65001 \'f5\'eb\'e5\'e1}`],
  ])('is decoded from %s by the declared charset, where its own fails', (name, content) =>
    expectText(name, Buffer.from(content, 'latin1'), 'хлеб', 'text/plain; charset=cp1251'),
  );

  it('is cut at the limit, between characters', async () => {
    const kept = 'a'.repeat(1_999_999);
    const document = await read('long.txt', `${kept}📈 and more`);
    expect(document.extractedText === kept).toBe(true);
    expect(document.status).toBe('ready');
    expect(document.processingError).toBe('Only the first 2000000 characters were kept');
  });
});

async function textAfterEdit(name, part, pattern, replacement) {
  const parts = unzipSync(fixture(name));
  parts[part] = strToU8(strFromU8(parts[part]).replace(pattern, replacement));
  return (await read(name, zipSync(parts))).extractedText;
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

it.each([
  ['truncated.pdf', fixture('delivery-note.pdf').subarray(0, 9000), /as PDF: it is cut off/],
  ['password.pdf', fixture('password.pdf'), /as PDF: No password given/],
  ['empty.pdf', Buffer.alloc(0), /as PDF: .*empty/],
  ['truncated.docx', fixture('delivery-note.docx').subarray(0, 2000), /as DOCX: invalid zip/],
  ['old.pptx', Buffer.from('d0cf11e0a1b11ae1', 'hex'), /as PPTX: it is protected by a password/],
  ['cut.doc', fixture('duties.doc').subarray(0, 3000), /as DOC: it is damaged/],
  ['renamed.pptx', fixture('orders.xlsx'), /as PPTX: it has no part presentation.xml/],
  ['empty.xlsx', Buffer.alloc(0), /as XLSX: it is empty/],
  ['archive.txt', fixture('orders.xlsx'), /as text: it is binary/],
  ['words.png', Buffer.from('not a picture'), /as image: /],
  ['unmarked.txt', Buffer.from('two bytes each', 'utf16le'), /UTF-16 without a byte order mark/],
])('ends %s in an error that names the cause', async (name, bytes, cause) => {
  const document = await read(name, bytes);
  expect(document).toMatchObject({
    status: 'error',
    extractedText: null,
    processingError: expect.stringMatching(cause),
  });
});
