// Relay, as the console's tests play it: another process that writes to the Cell's database and
// folders, and tells the server nothing.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';

const [root] = process.argv.slice(2);
const db = new Database(join(root, 'relay.db'));
const now = Math.floor(Date.now() / 1000);
const insert = (table, row) =>
  db
    .prepare(
      `INSERT INTO ${table} (${Object.keys(row)}) VALUES (${Object.keys(row).map(() => '?')})`,
    )
    .run(Object.values(row));

const [path, text] = [join(root, 'uploads', 'report.md'), 'Sales rose in spring.'];
mkdirSync(join(root, 'uploads'), { recursive: true });
writeFileSync(path, text);

db.transaction(() => {
  insert('agent_logs', {
    id: 'log',
    agent_type: 'analyst',
    event: 'completed',
    payload: 'report written',
    timestamp: now,
  });
  insert('usage_ledger', {
    id: 'run',
    activity_type: 'task_run',
    runtime_id: 'ollama',
    provider_id: 'ollama',
    model_id: 'llama',
    status: 'completed',
    cost_micros: 1_250_000,
    started_at: now,
    finished_at: now,
  });
  insert('documents', {
    id: 'report',
    filename: 'report.md',
    original_name: 'Sales report.md',
    mime_type: 'text/markdown',
    size: text.length,
    storage_path: path,
    status: 'ready',
    extracted_text: text,
    created_at: now,
    updated_at: now,
  });
}).immediate();
