import type { ApiDocument, Route, Schema } from './api-document.js';
import type { Random } from './random.js';

export interface GeneratedRequest {
  target: string;
  headers: Record<string, string>;
  body?: string | FormData;
}

const ODD_TEXTS = [
  '',
  ' ',
  '0',
  '-1',
  '1.5',
  '1e400',
  'NaN',
  'true',
  'null',
  'constructor',
  '__proto__',
  '%',
  '%00',
  'a\0b',
  'a\r\nb',
  `'"\`;--`,
  '*',
  '(',
  '<b>',
  '../x',
  'C:\\x',
  'Ünï 漢字 🙂',
  '\ud800',
  '9'.repeat(30),
  '2026-02-30',
  '0000-01-01T00:00:00Z',
  '+275760-09-13T00:00:00Z',
  'x'.repeat(5000),
];
const ODD_VALUES: unknown[] = [
  ...ODD_TEXTS,
  null,
  true,
  0,
  -1,
  1.5,
  2 ** 31,
  2 ** 53,
  1e308,
  [],
  [null],
  [[]],
  {},
  { length: 1 },
  { constructor: null },
  { toString: 1 },
];
const ODD_BODIES = [
  '',
  '{',
  'null',
  '1',
  '"text"',
  '[]',
  '[null]',
  '{"__proto__":{"a":1}}',
  '\ufeff{}',
  '['.repeat(20_000) + ']'.repeat(20_000),
];
const ODD_TYPES = [
  'text/plain',
  'application/json; charset=utf-16',
  'application/x-www-form-urlencoded',
  'multipart/form-data',
  'multipart/form-data; boundary=x',
];
const FILE_NAMES = [
  'notes.txt',
  'table.csv',
  'broken.pdf',
  'no extension',
  '.hidden',
  'Ünï "漢字".json',
];

/** Makes requests from a route's schemas. Half are meant to be valid; the rest are odd in places. */
export class RequestMaker {
  private odd = false;

  /** @param known Values that exist on the server, for a field or a parameter of this route. */
  constructor(
    private readonly api: ApiDocument,
    private readonly random: Random,
    private readonly known: (name: string, route: Route) => unknown[],
  ) {}

  make(route: Route): GeneratedRequest {
    this.odd = this.random.oneIn(2);
    const query = new URLSearchParams();
    const headers: Record<string, string> = {};
    let path = route.path;
    for (const { name, in: place, required, schema = {} } of route.parameters ?? []) {
      if (!required && this.random.oneIn(2)) continue;
      const text = () => asText(this.field(name, schema, route));
      if (place === 'path') path = path.replace(`{${name}}`, escape(text()) || '%zz');
      if (place === 'header') headers[name] = escape(text());
      if (place === 'query') query.append(name, text());
      if (place === 'query' && this.strays()) query.append(name, text());
    }
    const body = this.body(route);
    if (typeof body === 'string')
      headers['Content-Type'] = this.strays(12) ? this.random.pick(ODD_TYPES) : 'application/json';
    return { target: query.size > 0 ? `${path}?${query.toString()}` : path, headers, body };
  }

  private body(route: Route): GeneratedRequest['body'] {
    const { random } = this;
    if (route.method !== 'GET' && this.strays(6)) return random.pick(ODD_BODIES);
    const [type, media] = Object.entries(route.requestBody?.content ?? {})[0] ?? [];
    if (!media) return undefined;
    const examples = Object.values(media.examples ?? {}).map(({ value }) => value);
    const value =
      examples.length > 0 && random.oneIn(3)
        ? random.pick(examples)
        : this.value(media.schema ?? {}, route);
    if (type === 'application/json') return JSON.stringify(value);

    const form = new FormData();
    for (const [name, item] of Object.entries(value ?? {}).slice(0, 20)) {
      if (item instanceof Buffer) form.set(name, new Blob([item]), random.pick(FILE_NAMES));
      else form.set(name, asText(item));
    }
    return form;
  }

  private field(name: string, schema: Schema, route: Route): unknown {
    const known = this.known(name, route);
    return known.length > 0 && !this.strays(2)
      ? this.random.pick(known)
      : this.value(schema, route);
  }

  private value(reference: Schema, route: Route): unknown {
    const { random } = this;
    const schema = this.api.resolve(reference);
    const choices = schema.oneOf ?? schema.anyOf ?? schema.allOf;
    if (this.strays(schema.properties ? 20 : 4)) return random.pick(ODD_VALUES);
    if (schema.nullable && random.oneIn(5)) return null;
    if (schema.enum) return random.pick(schema.enum);
    if (schema.example !== undefined && !random.oneIn(4)) return schema.example;
    if (choices) return this.value(random.pick(choices), route);

    switch (schema.type) {
      case 'object':
        return Object.fromEntries(
          Object.entries(schema.properties ?? {})
            .filter(([name]) =>
              schema.required?.includes(name) ? !this.strays(10) : random.oneIn(2),
            )
            .map(([name, property]) => [name, this.field(name, property, route)]),
        );
      case 'array':
        return Array.from({ length: random.int(1, 3) }, () =>
          this.value(schema.items ?? {}, route),
        );
      case 'integer':
      case 'number': {
        const { minimum = 0, maximum = 1000 } = schema;
        return random.pick([minimum, maximum, Math.min(minimum + random.int(0, 100), maximum)]);
      }
      case 'boolean':
        return random.oneIn(2);
      default:
        return this.text(schema);
    }
  }

  private text({ format, maxLength }: Schema): unknown {
    const { random } = this;
    if (format === 'binary') return random.bytes(random.int(0, 3000));
    if (format === 'date-time') return new Date(random.int(0, 4e12)).toISOString();
    return maxLength && random.oneIn(10) ? 'é'.repeat(maxLength) : `w${random.word()}`;
  }

  private strays(oneIn = 4): boolean {
    return this.odd && this.random.oneIn(oneIn);
  }
}

const asText = (value: unknown) => (typeof value === 'string' ? value : JSON.stringify(value));

/** Through a buffer, since `encodeURIComponent` throws on half a surrogate pair. */
const escape = (text: string) => encodeURIComponent(Buffer.from(text).toString());
