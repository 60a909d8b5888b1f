type Fields = Record<string, string>;

interface FileOptions {
  type?: string;
  fields?: Fields;
}

export interface Answer {
  status: number;
  headers: Headers;
  bytes: Buffer;
  /** Parsed, where the response is JSON. */
  body: ReturnType<typeof JSON.parse>;
}

/** Calls the server as a program would. An object is sent as JSON, a string as it is. */
export class Http {
  constructor(
    readonly url: string,
    private readonly headers: Fields = {},
  ) {}

  async send(method: string, path: string, body?: unknown, headers: Fields = {}): Promise<Answer> {
    const raw = body === undefined || typeof body === 'string' || body instanceof FormData;
    const type: Fields =
      body === undefined || body instanceof FormData ? {} : { 'Content-Type': 'application/json' };
    const response = await fetch(this.url + path, {
      method,
      body: raw ? body : JSON.stringify(body),
      headers: { ...type, ...this.headers, ...headers },
    });
    const bytes = Buffer.from(await response.arrayBuffer());
    const isJson =
      bytes.length > 0 &&
      /^application\/json/.test(response.headers.get('content-type') ?? '') &&
      !response.headers.has('content-disposition');
    return {
      status: response.status,
      headers: response.headers,
      bytes,
      body: isJson ? JSON.parse(bytes.toString()) : undefined,
    };
  }

  get = (path: string, headers?: Fields) => this.send('GET', path, undefined, headers);
  post = (path: string, body?: unknown, headers?: Fields) => this.send('POST', path, body, headers);
  put = (path: string, body?: unknown) => this.send('PUT', path, body);
  patch = (path: string, body?: unknown) => this.send('PATCH', path, body);
  delete = (path: string) => this.send('DELETE', path);

  /** Posts one file as the multipart field `file`. */
  postFile(
    path: string,
    name: string,
    content: string | Uint8Array,
    { type = '', fields = {} }: FileOptions = {},
  ) {
    const form = new FormData();
    form.set('file', new Blob([content], { type }), name);
    for (const [field, value] of Object.entries<string>(fields)) form.set(field, value);
    return this.post(path, form);
  }

  upload = (name: string, content: string | Uint8Array, options?: FileOptions) =>
    this.postFile('/api/uploads', name, content, options);
}
