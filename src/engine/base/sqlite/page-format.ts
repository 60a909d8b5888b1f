// The file format: https://www.sqlite.org/fileformat2.html

export const FILE_HEADER_BYTES = 100;
/** The first byte of a b-tree's page says which of these it is. */
export const [INDEX_INTERIOR, TABLE_INTERIOR, INDEX_LEAF, TABLE_LEAF] = [2, 5, 10, 13];

/** How much of a cell's payload lies in its own page. The rest overflows into others. */
export function localBytes(pageSize: number, payload: number, pageType: number): number {
  const limit = (fraction: number) => Math.floor(((pageSize - 12) * fraction) / 255) - 23;
  const most = pageType === TABLE_LEAF ? pageSize - 35 : limit(64);
  if (payload <= most) return payload;
  const filling = limit(32) + ((payload - limit(32)) % (pageSize - 4));
  return filling <= most ? filling : limit(32);
}

/** The value is exact for sizes. Of a rowid, only the end is needed. */
export function varint(page: Buffer, start: number): { value: number; end: number } {
  let value = 0;
  for (let at = start; ; at++) {
    const byte = page[at] ?? 0;
    value = value * 128 + (byte & 0x7f);
    if (byte < 0x80 || at === start + 8) return { value, end: at + 1 };
  }
}

/** Where a page's cells begin. What a damaged page says beyond its own end is passed over. */
export function cellOffsets(page: Buffer, headerBytes: number): number[] {
  const count = Math.min(page.readUInt16BE(3), (page.length - headerBytes) / 2);
  return Array.from({ length: count }, (_, index) =>
    page.readUInt16BE(headerBytes + 2 * index),
  ).filter((offset) => offset + 4 <= page.length);
}

/** The rowid of a cell in a table's leaf. It may be negative, or past 2^53. */
export function rowidOf(page: Buffer, cell: number): bigint {
  const start = varint(page, cell).end;
  const bytes = page.subarray(start, varint(page, start).end);
  const value = bytes.reduce(
    (sum, byte, at) => (at === 8 ? (sum << 8n) | BigInt(byte) : (sum << 7n) | BigInt(byte & 0x7f)),
    0n,
  );
  return BigInt.asIntN(64, value);
}

/** The bytes that a value of each serial type below 12 takes. */
const FIXED_SIZES = [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0];

/** The types and the bytes of a record's first `columns`, as a text that tells them from others. */
export function leadingValues(record: Buffer, columns: number): string {
  const header = varint(record, 0);
  let [typesEnd, size] = [header.end, 0];
  for (let column = 0; column < columns; column++) {
    const { value: type, end } = varint(record, typesEnd);
    size += FIXED_SIZES[type] ?? Math.floor((type - 12) / 2);
    typesEnd = end;
  }
  return (
    record.toString('latin1', header.end, typesEnd) +
    record.toString('latin1', header.value, header.value + size)
  );
}
