import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PROJECT_ROOT, serveProcess } from '../test/support/process.js';

// Records today's API as the one that later releases must keep.

const root = mkdtempSync(join(tmpdir(), 'relay-ops-openapi-'));
const { command, http } = await serveProcess(root);
try {
  const document: unknown = (await http.get('/docs-json')).body;
  writeFileSync(
    join(PROJECT_ROOT, 'test/golden/openapi.json'),
    `${JSON.stringify(document, null, 1)}\n`,
  );
} finally {
  await command.stop();
  rmSync(root, { recursive: true });
}
