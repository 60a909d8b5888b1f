import { readdirSync, symlinkSync } from 'node:fs';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import fc from 'fast-check';
import { cleanUp } from '../support/cleanup.js';
import { describeWithProgram } from '../support/optional.js';
import { startCell } from '../support/test-cell.js';
import { manifest } from './example-plugin.js';

const AWKWARD = `"quoted" 'single' """ \\ \\N{x} \`\${x}\` {{id}} $& # */ true,\nnull\r\n\u2028\u0085\u007f\0 潮 🌊`;
const tool = { name: 'count', description: 'Counts.' };
const spec = (id, fields = {}) => ({
  id,
  name: 'Name',
  description: 'Text',
  tools: [tool],
  ...fields,
});

let cell;
const scaffold = (body) => cell.http.post('/api/plugins/scaffold', body);
beforeAll(async () => void (cell = await startCell()));

describe('POST /api/plugins/scaffold', () => {
  it('writes four files that load at the next reload, with the text as it was given', async () => {
    const fields = {
      name: '2024-01-01',
      description: AWKWARD,
      capabilities: ['net', 'gpu'],
      transport: 'inprocess',
    };
    const { status, body } = await scaffold(spec('null', fields));

    const dir = cell.path('plugins/null');
    expect([status, body]).toEqual([
      200,
      {
        ok: true,
        id: 'null',
        pluginDir: dir,
        files: {
          pluginYaml: `${dir}/plugin.yaml`,
          mcpJson: `${dir}/.mcp.json`,
          serverPy: `${dir}/server.py`,
          readme: `${dir}/README.md`,
        },
        tools: ['count'],
        message: 'Scaffolded null. Reload ainative to register.',
        warnings: [expect.stringContaining('"gpu"'), expect.stringContaining('stdio')],
      },
    ]);
    expect(readdirSync(dir)).toHaveLength(4);
    expect((await cell.http.get('/api/plugins/null')).status).toBe(404);
    await cell.http.post('/api/plugins/reload');
    const plugin = (await cell.http.get('/api/plugins/null')).body;
    expect(plugin).toMatchObject({
      status: 'loaded',
      manifest: { name: '2024-01-01', description: AWKWARD, capabilities: ['net'] },
    });
    expect(plugin.manifest).not.toHaveProperty('tools');
  });

  it.each([
    ['{', 'bad_request', /^Malformed JSON body$/],
    [{}, 'validation_failed', /^id: .*; name: .*; description: .*; tools: /],
    [[], 'validation_failed', /expected object/],
    [spec('../up'), 'validation_failed', /^id: /],
    [spec('a'.repeat(300)), 'validation_failed', /^id: /],
    [spec('ok', { tools: [tool, tool] }), 'validation_failed', /^tools\[1\]\.name: /],
    [
      spec('ok', { tools: [{ ...tool, inputSchema: { type: 'string' } }] }),
      'validation_failed',
      /inputSchema\.type: /,
    ],
    [spec('echo-server'), 'invalid_id', /reserved/],
  ])('refuses bad request %#', async (request, code, error) => {
    expect(await scaffold(request)).toMatchObject({
      status: 400,
      body: { code, error: expect.stringMatching(error) },
    });
  });

  it('lets one of several requests for an id win, and leaves nothing of the others', async () => {
    const answers = await Promise.all([1, 2, 3, 4].map(() => scaffold(spec('raced'))));

    expect(answers.map(({ status }) => status).sort()).toEqual([200, 409, 409, 409]);
    expect(readdirSync(cell.path('plugins')).filter((name) => name.startsWith('.'))).toEqual([]);
  });

  it('refuses an id that a folder of another name holds', async () => {
    cell.write('plugins/zz/plugin.yaml', manifest('taken'));

    expect(await scaffold(spec('taken'))).toMatchObject({
      status: 409,
      body: { code: 'already_exists' },
    });
  });

  it('reports a failed write', async () => {
    const blocked = await startCell();
    blocked.write('plugins', 'a file');

    const answer = await blocked.http.post('/api/plugins/scaffold', spec('ok'));

    expect(answer).toMatchObject({ status: 500, body: { code: 'write_failed' } });
  });

  it('reports any other failure as an internal error', async () => {
    const looped = await startCell();
    symlinkSync('plugins', looped.path('plugins'));

    const { status, body } = await looped.http.post('/api/plugins/scaffold', spec('ok'));

    expect([status, body]).toEqual([
      500,
      { error: expect.stringContaining('ELOOP'), code: 'internal_error' },
    ]);
  });
});

async function connect(id) {
  const { command, args } = JSON.parse(cell.read(`plugins/${id}/.mcp.json`)).mcpServers[id];
  const expanded = args.map((arg) => arg.replace('${PLUGIN_DIR}', cell.path('plugins', id)));
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(new StdioClientTransport({ command, args: expanded, stderr: 'ignore' }));
  cleanUp(() => client.close());
  return client;
}

for (const [language, program, failingBody] of [
  ['python', 'python3', 'print("noise"); raise ValueError("no stock")'],
  ['node', 'node', 'console.log("noise"); throw new Error("no stock");'],
]) {
  describeWithProgram(program)(`a scaffolded ${language} server`, () => {
    it('serves the official client, with names, text and schemas as data', async () => {
      const samples = fc.sample(fc.jsonValue({ stringUnit: 'binary', maxDepth: 3 }), {
        seed: 5,
        numRuns: 100,
      });
      const inputSchema = {
        type: 'object',
        properties: { [AWKWARD]: { default: null, enum: [true, false, 'true'] } },
        additionalProperties: true,
        uniqueItems: false,
        examples: [JSON.parse('{"__proto__": {"a": 1}}'), ...samples],
      };
      const tools = ['class', 'import', 'tool', 'json', 'constructor'].map((name) => ({
        name,
        description: AWKWARD,
        inputSchema,
      }));
      const loose = { ...tool, inputSchema: { properties: { any: true } } };
      await scaffold(spec(`${language}-data`, { language, tools: [...tools, loose] }));
      const client = await connect(`${language}-data`);

      expect(client.getServerVersion().name).toBe(`${language}-data`);
      expect(await client.ping()).toEqual({});
      const listed = (await client.listTools()).tools;
      expect(JSON.stringify(listed.slice(0, -1))).toBe(JSON.stringify(tools));
      expect(listed.at(-1).inputSchema).toEqual({ type: 'object', properties: { any: {} } });
      const { content } = await client.callTool({ name: 'class', arguments: { text: AWKWARD } });
      expect(JSON.parse(content[0].text)).toEqual({ stub_for: 'class', args: { text: AWKWARD } });
      await expect(client.callTool({ name: 'absent' })).rejects.toMatchObject({ code: -32602 });
      await expect(client.listPrompts()).rejects.toMatchObject({ code: -32601 });
    });

    it('refuses arguments that break the tool’s schema, and names the fault', async () => {
      const properties = {
        item: { type: 'string' },
        kilos: { type: 'number', minimum: 0 },
        shelves: { type: 'array', items: { enum: [1, 2] } },
      };
      const inputSchema = {
        type: 'object',
        properties,
        required: ['item'],
        additionalProperties: false,
      };
      const tools = [{ name: 'count', description: 'Counts.', inputSchema }];
      await scaffold(spec(`${language}-strict`, { language, tools }));
      const client = await connect(`${language}-strict`);
      const call = (args) => client.callTool({ name: 'count', arguments: args });

      for (const [args, fault] of [
        [[], 'arguments must be of type object'],
        [undefined, 'arguments.item is required'],
        [{ item: 7 }, 'arguments.item must be of type string'],
        [{ item: 'rye', kilos: true }, 'arguments.kilos must be of type number'],
        [{ item: 'rye', kilos: -0.5 }, 'arguments.kilos must be at least 0'],
        [{ item: 'rye', shelves: [2, true] }, 'arguments.shelves[1] must be one of'],
        [{ item: 'rye', constructor: 1 }, 'arguments.constructor is not allowed'],
      ] as const) {
        await expect(call(args)).rejects.toMatchObject({
          code: -32602,
          message: expect.stringContaining(fault),
        });
      }
      expect((await call({ item: 'rye', kilos: 3, shelves: [1] })).content[0].text).toContain(
        'rye',
      );
    });

    it('reports the failure of a body that was written in, and goes on', async () => {
      const { body } = await scaffold(spec(`${language}-body`, { language }));
      const server = body.files.serverPy.slice(cell.root.length);
      cell.write(
        server,
        cell.read(server).replace(/(#|\/\/) Write the body of count here\./, failingBody),
      );
      const client = await connect(`${language}-body`);
      const errors = [];
      client.onerror = (error) => errors.push(error);

      expect(await client.callTool({ name: 'count' })).toMatchObject({
        isError: true,
        content: [{ text: expect.stringContaining('no stock') }],
      });
      expect([await client.ping(), errors]).toEqual([{}, []]);
    });
  });
}
