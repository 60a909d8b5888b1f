import { utils, write } from '@e965/xlsx';
import { describe, expect, it } from '@jest/globals';
import office from 'officecrypto-tool';
import { useExtractor } from './extractor.js';
import { docx, openDocument, pptx, relationships, run, shape, xlsx, xml } from './samples.js';
import { fixture } from './support.js';

const { read, expectText } = useExtractor();

const NOTICES = {
  'duties.doc': 'An embedded object was not read. Save the file as PDF to have its text read.',
  'seeds.xls':
    'Its charts, footers, headers and text boxes were not read. Save the file as XLSX to have them read.',
};

/** Formats differ in their blank lines, and in where they put what is outside the body. */
async function linesOf(name, content) {
  const { extractedText, processingError } = await read(name, content);
  expect(processingError).toBe(NOTICES[name] ?? null);
  return extractedText.split('\n').filter(Boolean);
}

describe('a text that LibreOffice saved', () => {
  const EVERYWHERE = [
    'ANNUAL REVIEW OF 2026',
    '“Crème” – хлеб a b c',
    'Boxed',
    'Ask Ida',
    'Not for resale',
  ];
  const NUMBERS = [
    'Part I Duties',
    '7. Beds',
    '7.2 Rake',
    '(a) twice',
    '9. Gates',
    'Dot',
    'Part II Sales',
  ];
  const CHART = ['Seed sales', 'Packets', 'Spring'];

  it.each([
    ['duties.docx', [...NUMBERS, ...CHART, 'Chervil']],
    ['duties.odt', [...NUMBERS, ...CHART]],
    ['duties.rtf', NUMBERS],
    ['duties.doc', ['Duties', 'Rake']],
  ])('is whole in %s', async (name, lines) => {
    expect(await linesOf(name, fixture(name))).toEqual(
      expect.arrayContaining([...EVERYWHERE, ...lines]),
    );
  });
});

describe('a workbook that LibreOffice saved', () => {
  const CELLS = [
    '--- Sheet: Été ---',
    'хлеб,3',
    'Rye,Oat',
    'Comment: On a blank',
    'Comment: Ask Ida',
  ];
  const SHAPES = [
    'Boxed',
    'Arrow',
    'Seed sales',
    'Chervil',
    'Header: Fernbank & Sons',
    'Footer: Not for resale',
  ];

  it.each([
    ['seeds.xlsx', [...CELLS, ...SHAPES]],
    ['seeds.ods', [...CELLS, ...SHAPES]],
    ['seeds.xls', CELLS],
  ])('is whole in %s', async (name, lines) => {
    const all = await linesOf(name, fixture(name));
    expect(all.slice(0, all.indexOf('--- Sheet: Two ---'))).toEqual(expect.arrayContaining(lines));
  });
});

describe.each([
  [10_000, expect.stringMatching(/^Its pictures were not read/)],
  [9000, null],
])('a picture of %i bytes', (size, notice) => {
  const picture = Buffer.alloc(size, 7);
  const mail = `Subject: Scan\nContent-Type: multipart/related; boundary=b\n\n--b\nContent-Type: text/html\n\n<img src="cid:a">\n--b
Content-Type: image/png\nContent-ID: <a>\nContent-Transfer-Encoding: base64\n\n${picture.toString('base64')}\n--b--\n`;

  it.each([
    ['a.docx', docx(run('Scan'), [], { 'word/media/image1.png': picture })],
    ['a.rtf', `{\\rtf1 Scan{\\pict\\pngblip ${picture.toString('hex')}}}`],
    ['a.eml', mail],
  ])('in %s gets a notice unless it is small', async (name, content) => {
    expect((await read(name, content)).processingError).toEqual(notice);
  });
});

const wordFile = (body, links, parts) =>
  docx('', [], {
    'word/document2.xml': xml('w:document', `<w:body>${body}</w:body>`),
    'word/_rels/document2.xml.rels': relationships(links),
    ...parts,
  });

describe('list numbers', () => {
  const level = (depth, format, pattern, more = '') =>
    `<w:lvl w:ilvl="${depth}"><w:start w:val="1"/><w:numFmt w:val="${format}"/><w:lvlText w:val="${pattern}"/>${more}</w:lvl>`;
  const list = (id, definition, more = '') =>
    `<w:num w:numId="${id}"><w:abstractNumId w:val="${definition}"/>${more}</w:num>`;
  const numbering = xml(
    'w:numbering',
    `<w:abstractNum w:abstractNumId="0"><w:styleLink w:val="Clauses"/>${level(0, 'upperRoman', '%1.')}
      ${level(1, 'decimal', '%1.%2', '<w:isLgl/><w:pStyle w:val="Clause"/>')}
      ${level(2, 'lowerLetter', '%3)', '<w:lvlRestart w:val="0"/>')}${level(3, 'bullet', 'o')}</w:abstractNum>
    <w:abstractNum w:abstractNumId="1"><w:numStyleLink w:val="Clauses"/></w:abstractNum>
    ${list(1, 0)}${list(2, 1)}
    ${list(3, 0, '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride>')}`,
  );
  const styles = xml(
    'w:styles',
    `<w:style w:styleId="Clause"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>
    <w:style w:styleId="Fine"><w:basedOn w:val="Clause"/></w:style>`,
  );
  const item = (id, depth = 0) =>
    `<w:numPr><w:ilvl w:val="${depth}"/><w:numId w:val="${id}"/></w:numPr>`;
  const FINE = '<w:pStyle w:val="Fine"/>';

  it.each([
    ['restart below each item', [item(1), item(1, 1), item(1), item(1, 1)], 'I. 1.1 II. 2.1'],
    ['go on where a level never restarts', [item(1, 2), item(1), item(1, 2)], 'a) II. b)'],
    ['go on in a list of the same style', [item(1), item(2)], 'I. II.'],
    ['start again once', [item(1), item(3), item(3)], 'I. IX. X.'],
    ['come from a style, unless they are switched off', [FINE, FINE + item(0), FINE], '1.1  1.2'],
    ['skip bullets and deleted items', [item(1, 3), `${item(1)}<w:rPr><w:del/></w:rPr>`], ' '],
  ])('of a DOCX %s', async (_name, paragraphs, labels) => {
    const body = paragraphs.map((settings) => `<w:p><w:pPr>${settings}</w:pPr>${run('§')}</w:p>`);
    const links = [
      ['numbering', 'n.xml'],
      ['styles', 's.xml'],
    ];
    const file = wordFile(body.join(''), links, { 'word/n.xml': numbering, 'word/s.xml': styles });
    const lines = await linesOf('a.docx', file);
    expect(lines.map((line) => line.replace(/ ?§/, '')).join(' ')).toBe(labels);
  });

  it('of a slide count by level', () => {
    const point = (text, depth, type) =>
      `<a:p><a:pPr lvl="${depth}"><a:buAutoNum type="${type}" startAt="2"/></a:pPr><a:t>${text}</a:t></a:p>`;
    const points =
      point('Dig', 0, 'arabicPeriod') +
      point('deep', 1, 'alphaLcParenBoth') +
      point('Sow', 0, 'arabicPeriod');
    return expectText(
      'a.pptx',
      pptx(`<p:sp><p:txBody>${points}</p:txBody></p:sp>`, ''),
      '2. Dig (b) deep 3. Sow',
    );
  });

  it('of an RTF leave out bullets', () =>
    expectText(
      'a.rtf',
      String.raw`{\rtf1{\pntext a)\tab}Dig\par{\listtext\'d8\tab}Sow\par{\listtext o\tab}Hoe}`,
      'a) Dig\nSow\nHoe',
    ));
});

describe('a chunk in a DOCX', () => {
  it.each([
    ['a.html', 'Cr&egrave;me <b>bun</b>', 'text/html'],
    ['a.dat', 'Crème <b>bun</b>', 'text/html'],
    [
      'a.mht',
      'MIME-Version: 1.0\nContent-Type: multipart/related; boundary=b\n\n--b\nContent-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n<p>Cr=C3=A8me bun</p>\n--b\nContent-Type: text/css\n\np{}\n--b--',
      'message/rfc822',
    ],
    ['a.rtf', String.raw`{\rtf1 Cr\'e8me bun}`, 'application/rtf'],
    ['a.txt', 'Crème bun', 'text/plain'],
    ['a.docx', docx(run('Crème bun')), 'application/xml'],
  ])('is read in its place from %s', (name, content, type) => {
    const body = `<w:p>${run('Before')}</w:p><w:altChunk r:id="r0"/><w:p>${run('After')}</w:p>`;
    const file = wordFile(body, [['aFChunk', name]], {
      [`word/${name}`]: content,
      '[Content_Types].xml': `<Types><Override PartName="/word/${name}" ContentType="${type}"/></Types>`,
    });
    return expectText('a.docx', file, 'Before\n\nCrème bun\n\nAfter');
  });
});

it('reads a workbook inside a DOCX, and tells of an object that it cannot read', async () => {
  const file = wordFile(
    '',
    [
      ['package', 'costs.xlsx'],
      ['oleObject', 'a.bin'],
    ],
    {
      'word/costs.xlsx': fixture('uncalculated.xlsx'),
      'word/a.bin': '',
    },
  );
  expect(await read('a.docx', file)).toMatchObject({
    extractedText: expect.stringMatching(/^--- Attachment: costs.xlsx ---\n[^]*Trowels,4/),
    processingError: expect.stringMatching(/^An embedded object was not read/),
  });
});

describe('a slide', () => {
  const box = (text) => `<p:sp><a:p><a:t>${text}</a:t></a:p></p:sp>`;
  const hiding = (markup, hides) => (hides ? markup.replace(' ', ' showMasterSp="0" ') : markup);

  it.each([
    ['', 'Costs\n\nLayout\nMaster'],
    ['layout', 'Costs\n\nLayout'],
    ['slide', 'Costs'],
  ])('gives what it shows of its masters, where "%s" hides them', (hider, text) => {
    const file = pptx('', '', {
      'ppt/slides/a.xml': hiding(xml('p:sld', shape('title', 'Costs')), hider === 'slide'),
      'ppt/slides/_rels/a.xml.rels': relationships([['slideLayout', '../l.xml']]),
      'ppt/l.xml': hiding(
        xml('p:sldLayout', box('Layout') + shape('title', 'Click')),
        hider === 'layout',
      ),
      'ppt/_rels/l.xml.rels': relationships([['slideMaster', 'm.xml']]),
      'ppt/m.xml': xml('p:sldMaster', box('Master') + shape('ftr', 'Unused')),
    });
    return expectText('a.pptm', file, text);
  });

  it('gives the same in ODP', () => {
    const frame = (text, keys = '') => `<draw:frame ${keys}><text:p>${text}</text:p></draw:frame>`;
    const master = (name, shapes) =>
      `<style:master-page style:name="${name}">${shapes}</style:master-page>`;
    const masters =
      master('Used', frame('Master') + frame('Click', 'presentation:class="title"')) +
      master('Spare', frame('Unused'));
    const body = `<presentation:footer-decl>Draft</presentation:footer-decl><draw:page draw:master-page-name="Used">${frame('Costs')}</draw:page>`;
    const styles = xml(
      'office:document-styles',
      `<office:master-styles>${masters}</office:master-styles>`,
    );
    return expectText(
      'a.odp',
      openDocument('presentation', body, { 'styles.xml': styles }),
      'Draft\n\nCosts\n\nMaster',
    );
  });

  const numbers = (role, code, value) =>
    `<c:${role}><c:numRef><c:f>A1</c:f><c:numCache><c:formatCode>${code}</c:formatCode><c:pt><c:v>${value}</c:v></c:pt></c:numCache></c:numRef></c:${role}>`;

  it.each([
    [
      'years, but no dates or values',
      numbers('cat', 'General', 2026) + numbers('cat', 'd-mmm', 46095) + numbers('val', '0', 7),
      '2026',
    ],
    [
      'the labels of the newer kinds',
      '<cx:txData><cx:v>Funnel</cx:v></cx:txData><cx:strDim><cx:lvl><cx:pt>Leads</cx:pt></cx:lvl></cx:strDim>',
      'Funnel\nLeads',
    ],
  ])('gives of a chart %s', (_name, chart, text) => {
    const file = pptx('<c:chart r:id="r0"/>', '', {
      'ppt/slides/_rels/a.xml.rels': relationships([['chart', '../c.xml']]),
      'ppt/c.xml': xml('c:chartSpace', chart),
    });
    return expectText('a.pptx', file, text);
  });
});

describe('a workbook', () => {
  const STOCK = '--- Sheet: Stock ---\nCrème,2026-03-14,25%';
  function saved(bookType) {
    const sheet = utils.aoa_to_sheet([
      ['Crème', { t: 'n', v: 46095, z: 'yyyy-mm-dd' }, { t: 'n', v: 0.25, z: '0%' }],
    ]);
    return write(utils.book_new(sheet, 'Stock'), { bookType, type: 'buffer' });
  }

  it.each([
    ['a.xls', 'biff8'],
    ['a.xlsb', 'xlsb'],
    ['a.xls', 'xlml'],
    ['a.xls', 'xlsx'],
    ['a.xlsx', 'biff8'],
    ['a.xltm', 'xlsm'],
  ])('named %s is read from %s', (name, bookType) => expectText(name, saved(bookType), STOCK));

  it('is opened with the password that is built into Excel, and no other', async () => {
    const locked = (password) => office.encrypt(saved('xlsx'), { password, type: 'standard' });
    await expectText('a.xlsx', locked('VelvetSweatshop'), STOCK);
    expect((await read('a.xlsx', locked('rye'))).processingError).toMatch(
      /protected by a password/,
    );
  });

  it('gives the chart of a chart sheet, and headers without their codes', () => {
    const margins = `<headerFooter><oddHeader>&amp;L&amp;"Arial,Bold"&amp;14R&amp;&amp;D&amp;R&amp;KFF0000Se&amp;Bcret</oddHeader>
      <oddFooter>&amp;CPage &amp;P of &amp;N</oddFooter><firstFooter>&amp;K01+000Draft &amp;D</firstFooter></headerFooter>`;
    const file = xlsx('', [], {
      'xl/worksheets/sheet1.xml': `<worksheet><sheetData/>${margins}</worksheet>`,
      'xl/chartsheets/_rels/sheet1.xml.rels': relationships([['drawing', '../d.xml']]),
      'xl/d.xml': xml('a:wsDr', '<c:chart r:id="r0"/>'),
      'xl/_rels/d.xml.rels': relationships([['chart', 'c.xml']]),
      'xl/c.xml': xml('c:chartSpace', '<a:p><a:t>Yield</a:t></a:p>'),
    });
    return expectText(
      'a.xlsx',
      file,
      '--- Sheet: Data ---\nHeader: R&D Secret\nFooter: Draft\n\n--- Sheet: Plot ---\nYield',
    );
  });

  it('keeps the text of an ODS cell that holds a picture', () => {
    const cell =
      '<table:table-cell office:value-type="string"><text:p>Rye</text:p><draw:frame><draw:image><text:p/></draw:image></draw:frame></table:table-cell>';
    const table = `<table:table table:name="A"><table:table-row>${cell}</table:table-row></table:table>`;
    return expectText('a.ods', openDocument('spreadsheet', table), '--- Sheet: A ---\nRye');
  });
});

const flat = (kind, body) =>
  xml('office:document', `<office:body><office:${kind}>${body}</office:${kind}></office:body>`);
const PAGE = '<draw:page><draw:rect><text:p>Crème</text:p></draw:rect></draw:page>';

it.each([
  ['a.fodt', flat('text', '<text:p>Crème</text:p>'), 'Crème'],
  [
    'a.fodt',
    Buffer.from(
      `<?xml version="1.0" encoding="ISO-8859-2"?>${flat('text', '<text:p>\xa3\xf3d\xbc</text:p>')}`,
      'latin1',
    ),
    'Łódź',
  ],
  ['a.fodp', flat('presentation', PAGE), 'Crème'],
  ['a.fodg', flat('drawing', PAGE), 'Crème'],
  ['a.odg', openDocument('drawing', PAGE), 'Crème'],
  [
    'a.fods',
    flat(
      'spreadsheet',
      '<table:table table:name="A"><table:table-row><table:table-cell office:value-type="string"><text:p>Crème</text:p></table:table-cell></table:table-row></table:table>',
    ),
    '--- Sheet: A ---\nCrème',
  ],
  ['a.xls', '\ufeff\r\n<TABLE><TR><TD>Crème<TD>4</TABLE>', 'Crème\n4'],
  ['a.xls', 'Report<br><table border=1><tr><td>Crème</table>', 'Report\n\nCrème'],
  ['a.xls', Buffer.from('\ufeffCrème\t004\r\n', 'utf16le'), 'Crème\t004\n'],
  ['a.xls', 'Rye\t<p>Dark</p>', 'Rye\t<p>Dark</p>'],
  ['a.xls', '<none>\tPK: 4', '<none>\tPK: 4'],
  ['a.doc', Buffer.from('\ufeff<html><p>Crème', 'utf16le'), 'Crème'],
  ['a.doc', String.raw`{\rtf1 Cr\'e8me}`, 'Crème'],
  [
    'a.doc',
    'Message-ID: <1>\r\nMIME-Version: 1.0\r\nContent-Type: text/html\r\n\r\n<p>Crème',
    'Crème',
  ],
  ['a.doc', xml('w:wordDocument', `<w:body><w:p>${run('Crème')}</w:p></w:body>`), 'Crème'],
  ['a.doc', docx(run('Crème')), 'Crème'],
])('reads %s by its content (%#)', (name, content, text) => expectText(name, content, text));
