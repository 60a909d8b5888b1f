import { existsSync, readFileSync } from 'node:fs';
import { beforeAll, describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { startCell } from '../support/test-cell.js';
import { extracted, extractInProcess, insertDocument } from './support.js';

const TEXTS = {
  dessert: 'Crème brûlée from the Hauptstraße',
  decomposed: 'Un re\u0301sume\u0301 court',
  stroked: 'Søren Kjær in Łódź',
  japanese: '東京支店の売上報告、2026年度版。データ',
  korean: '서울 매출보고서',
  thai: 'รายงานการขาย',
  greek: 'Ο κατάλογος',
  code: 'if (a AND b) return <b>order_id</b> NEAR "x"; // sales@example.com',
  vowelled: 'خَبَزَ الخَبَّازُ',
  stretched: 'سوق الفـــران',
  hebrew: 'לֶחֶם טָרִי',
  softHyphen: 'Sauer\u00adteig',
  hyphenated: 'Feed the sour-\ndough daily, with gluten-\nfree meal.',
  often: 'Flour, flour and more flour',
  once: `${'Start of the list. '.repeat(9)}Rye flour from the mill.${' End of the list.'.repeat(20)}`,
};

let cell;
beforeAll(async () => {
  cell = await startCell();
  extractInProcess(cell);
  for (const [id, extracted_text] of Object.entries(TEXTS)) {
    insertDocument(cell, id, { extracted_text });
  }
  insertDocument(cell, 'named', { original_name: 'Flour_prices.png' });
});

const ask = (text) => cell.http.get(`/api/documents?search=${encodeURIComponent(text)}`);
const found = async (text) => (await ask(text)).body.map(({ id }) => id);
const marked = ({ snippet }) =>
  snippet.map(({ text, match }) => (match ? `[${text}]` : text)).join('');

describe('search', () => {
  it.each([
    ['CREME brulee', 'dessert', '[Crème] [brûlée] from the Hauptstraße'],
    ['hauptstrasse brû', 'dessert', 'Crème [brûlée] from the [Hauptstraße]'],
    ['résumé', 'decomposed', 'Un [résumé] court'],
    ['soren lodz', 'stroked', '[Søren] Kjær in [Łódź]'],
    ['SØREN kjaer', 'stroked', '[Søren] [Kjær] in Łódź'],
    ['売上', 'japanese', '東京支店の[売上]報告、2026年度版。データ'],
    ['京 ２０２６年 ﾃﾞｰﾀ', 'japanese', '東[京]支店の売上報告、[2026年]度版。[データ]'],
    ['보고서', 'korean', '서울 매출[보고서]'],
    ['ขาย', 'thai', 'รายงานการ[ขาย]'],
    ['ΚΑΤΑΛΟΓΟΣ', 'greek', 'Ο [κατάλογος]'],
    ['order_id" AND (NEAR*', 'code', expect.stringContaining('[AND] b) return <b>[order_id]</b>')],
    ['sales@example.com', 'code', expect.stringContaining('// [sales@example.com]')],
    ['"rye flour"', 'once', expect.stringMatching(/^….{60}\[Rye flour\] from the mill.{126}…$/)],
    ['الخباز', 'vowelled', 'خَبَزَ [الخَبَّازُ]'.normalize()],
    ['الفَرَّانُ', 'stretched', 'سوق [الفـــران]'],
    ['לחם', 'hebrew', '[לֶחֶם] טָרִי'.normalize()],
    ['sauerteig', 'softHyphen', '[Sauer\u00adteig]'],
    ['"sourdough daily"', 'hyphenated', expect.stringContaining('[sourdough daily]')],
    ['gluten-free', 'hyphenated', expect.stringContaining('[gluten- free]')],
    ['prices', 'named', 'Flour_[prices].png'],
  ])('finds %s', async (text, id, snippet) => {
    const { body } = await ask(text);
    expect(body.map((document) => [document.id, marked(document)])).toEqual([[id, snippet]]);
  });

  it.each(['上売', '"flour rye"', '"meal feed"', 'flour brulee', '*', '"', '📈'])(
    'finds nothing for %s',
    async (text) => expect(await found(text)).toEqual([]),
  );

  it('ranks a name over repeated words, and those over a passing mention', async () => {
    expect(await found('flour')).toEqual(['named', 'often', 'once']);
  });

  it('takes any text as a query', async () => {
    const piece = fc.oneof(
      fc.constantFrom(...'"\'*^:-+(){} \0', 'OR', 'NOT', 'NEAR(', 'name:'),
      fc.string({ unit: 'binary', maxLength: 3 }),
    );
    await fc.assert(
      fc.asyncProperty(fc.array(piece), async (pieces) => {
        expect((await ask(pieces.join(''))).status).toBe(200);
      }),
      { seed: 1, numRuns: 60 },
    );
  });
});

describe('the index', () => {
  it('follows an upload and its deletion', async () => {
    const { id } = await extracted(cell, 'a.txt', 'quince jelly');
    expect(await found('quince')).toEqual([id]);
    await cell.http.delete(`/api/uploads/${id}`);
    expect(await found('quince')).toEqual([]);
  });

  it.each([
    ['within an hour', () => cell.runJobs(3_601_000)],
    ['by a repack', () => cell.http.post('/api/snapshots', { repack: true })],
  ])('loses the words of a deleted document %s', async (_name, erase) => {
    const path = cell.path('.relay-ops/search-1.sqlite');
    const holdsWord = () => existsSync(path) && readFileSync(path).includes('ylophonist');
    insertDocument(cell, 'private', { extracted_text: 'xylophonist' });
    await found('xylophonist');
    expect(holdsWord()).toBe(true);

    cell.sql(`DELETE FROM documents WHERE id = 'private'`);
    await erase();
    expect([holdsWord(), await found('brulee')]).toEqual([false, ['dessert']]);
  });

  it('follows another process, also within one second', async () => {
    const rewrite = (text) =>
      cell.sql(
        "UPDATE documents SET extracted_text = ?, updated_at = unixepoch() WHERE id = 'relay'",
        text,
      );
    insertDocument(cell, 'relay', { extracted_text: 'medlar' });
    expect(await found('medlar')).toEqual(['relay']);
    for (const text of ['damson', 'sloe']) {
      rewrite(text);
      expect(await found(text)).toEqual(['relay']);
    }
    expect([await found('medlar'), await found('damson')]).toEqual([[], []]);
  });

  it.each([
    ['is no database', () => 'not a database'],
    ['is cut off', (bytes) => bytes.subarray(0, 6000)],
    ['has overwritten pages', (bytes) => bytes.fill(7, 4096)],
  ])('is rebuilt if it %s', async (_name, damage) => {
    const path = '.relay-ops/search-1.sqlite';
    await found('brulee');
    cell.write(path, damage(readFileSync(cell.path(path))));
    expect(await found('brulee')).toEqual(['dessert']);
  });
});
