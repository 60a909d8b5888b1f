import { beforeAll, describe, expect, it } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { eventually } from '../support/eventually.js';
import { docx, epub, openDocument, pdf, photo, pptx, run, shape, xlsx, xml } from './samples.js';

let http;
beforeAll(async () => {
  // Far from UTC, and with no OCR program to find.
  ({ http } = await new CellFolder().serve({ TZ: 'America/New_York', PATH: '/nowhere' }));
});

async function read(name, content, type = '') {
  const { id } = (await http.upload(name, content, { type })).body;
  return eventually(async () => {
    const { body } = await http.get(`/api/documents/${id}`);
    expect(['ready', 'error']).toContain(body.status);
    return body;
  });
}

async function expectText(name, content, extractedText, type = '') {
  expect(await read(name, content, type)).toMatchObject({ extractedText, processingError: null });
}

async function finds({ id }, search) {
  const { body } = await http.get(`/api/documents?${new URLSearchParams({ id, search })}`);
  return body[0]?.snippet.find(({ match }) => match)?.text;
}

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
  it('is searched both ways where a line ends in a hyphen', async () => {
    const lines = ['Feed the sour-', 'dough daily, with gluten-', 'free flour.'];
    const document = await read('a.pdf', pdf({ lines }));

    expect(await finds(document, '"sourdough daily"')).toBe('sourdough daily');
    expect(await finds(document, 'gluten-free')).toBe('gluten- free');
    expect(await finds(document, '"flour feed"')).toBeUndefined();
  });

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

it.each([
  ['خَبَزَ الخَبَّازُ', 'الخباز', 'الخَبَّازُ'],
  ['خبز الخبـــاز', 'الخَبَّازُ', 'الخبـــاز'],
  ['לֶחֶם טָרִי', 'לחם', 'לֶחֶם'],
  ['Sauer\u00adteig', 'sauerteig', 'Sauer\u00adteig'],
])('finds in %s the word %s', async (text, search, match) => {
  expect(await finds(await read('a.txt', text), search)).toBe(match.normalize());
});

describe('a declared charset', () => {
  const bread = Buffer.from('f5ebe5e1', 'hex');

  it('decodes the file, and stays with the document', async () => {
    expect(await read('a.txt', bread, 'text/plain; charset="cp1251"')).toMatchObject({
      extractedText: 'хлеб',
      mimeType: 'text/plain',
      charset: 'windows-1251',
    });
  });

  it('is that of the file, not of another part or of its content', async () => {
    const part = (name, charset, content) =>
      `--b\r\nContent-Disposition: form-data; name="${name}"; filename="a.txt"\r\nContent-Type: text/plain; charset=${charset}\r\n\r\n${content}\r\n`;
    const form = `${part('other', 'gbk', 'x'.repeat(200_000))}${part('file', 'koi8-r', 'Content-Type: a/b; charset=big5')}--b--\r\n`;
    const { body } = await http.post('/api/uploads', form, {
      'Content-Type': 'multipart/form-data; boundary=b',
    });
    expect((await http.get(`/api/documents/${body.id}`)).body.charset).toBe('koi8-r');
  });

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
          '<style:master-page><style:footer><text:p>Draft</text:p></style:footer></style:master-page>',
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
--b\nContent-Type: application/pdf; name=bill.pdf\n\nxx\n--b--\n`,
    'Subject: Crème\nFrom: Ida <ida@example.com>\nAttachments: bill.pdf\n\nBuns cost €2.',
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
