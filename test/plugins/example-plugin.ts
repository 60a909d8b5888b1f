import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { PROJECT_ROOT } from '../support/process.js';

export function installExamplePlugin(cell, folder = 'bakery-kit'): void {
  const source = join(PROJECT_ROOT, 'docs/examples/plugins/bakery-kit');
  cpSync(source, cell.path('plugins', folder), { recursive: true });
}

export const manifest = (id, fields = {}) =>
  stringify({ id, version: '1.0.0', apiVersion: '0.46', kind: 'primitives-bundle', ...fields });

export const schedule = (fields = {}) =>
  stringify({
    id: 'job',
    name: 'Job',
    version: '1.0.0',
    type: 'scheduled',
    prompt: 'Go',
    ...fields,
  });
