import { createCipheriv, createHash } from 'node:crypto';
import { appendFileSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { serveProcess } from '../test/support/process.js';

/** The standard Cell at scale 1. A day does a hundredth of all this. */
const STANDARD = {
  media: 600,
  texts: 1400,
  tasks: 2000,
  logBytes: 4_000_000,
  logRows: 200_000,
  deletedUploads: 1000,
  editedOutputs: 2000,
  editedRows: 20_000,
};
const DAILY_SHARE = 0.01;

const VOCABULARY_SIZE = 4096;
const LETTERS = 'etaoinshrdlucmfw';

/** Repeatable content: a key stream for what does not compress, and made-up prose for what does. */
class Content {
  private readonly keystream;
  private readonly vocabulary: Buffer[];
  private pool: Buffer = Buffer.alloc(0);
  private used = 0;

  constructor(seed: string) {
    this.keystream = createCipheriv(
      'aes-128-ctr',
      createHash('md5').update(seed).digest(),
      Buffer.alloc(16),
    );
    this.vocabulary = Array.from({ length: VOCABULARY_SIZE }, () => {
      const letters = Array.from({ length: this.between(2, 10) }, () =>
        LETTERS.charAt(this.between(0, LETTERS.length)),
      );
      return Buffer.from(`${letters.join('')} `);
    });
  }

  noise(size: number): Buffer {
    return this.keystream.update(Buffer.alloc(size));
  }

  between(low: number, high: number): number {
    return low + Math.floor(this.fraction() * (high - low));
  }

  /** `count` different ones of `items`. */
  pick<T>(items: T[], count: number): T[] {
    return Array.from({ length: count }, () =>
      items.splice(this.between(0, items.length), 1),
    ).flat();
  }

  id(): string {
    return this.noise(16)
      .toString('hex')
      .replace(/^(\w{8})(\w{4})(\w{4})(\w{4})/, '$1-$2-$3-$4-');
  }

  /** A few words are very common and most are rare, as in real text. */
  prose(size: number): Buffer {
    const text = Buffer.allocUnsafe(size);
    for (let at = 0; at < size;) {
      for (const letter of this.vocabulary[Math.floor(this.fraction() ** 3 * VOCABULARY_SIZE)] ??
        [])
        text[at++] = letter;
    }
    return text;
  }

  private fraction(): number {
    if (this.used === this.pool.length) [this.pool, this.used] = [this.noise(1 << 16), 0];
    this.used += 4;
    return this.pool.readUInt32LE(this.used - 4) / 2 ** 32;
  }
}

/** About 500 MB at scale 1: 10,000 files, of which 280 MB do not compress, and a 92 MB database. */
export async function buildStandardCell(root: string, scale: number): Promise<void> {
  await (await serveProcess(root)).command.stop();
  grow(root, scale, 0);
}

/** Deletes uploads, edits outputs and updates rows all over the Cell, and adds a hundredth to it. */
export function addOneDay(root: string, scale: number, day: number): void {
  const content = new Content(`edits of day ${day}`);
  const share = scale * DAILY_SHARE;
  const amount = (full: number) => Math.ceil(full * share);
  const anyOf = (directory: string, full: number) =>
    content
      .pick(readdirSync(join(root, directory)).sort(), amount(full))
      .map((name) => join(root, directory, name));

  for (const upload of anyOf('uploads', STANDARD.deletedUploads)) rmSync(upload);
  for (const task of anyOf('outputs', STANDARD.editedOutputs))
    appendFileSync(join(task, `step-${content.between(0, 4)}.md`), content.prose(300));
  grow(root, share, day);

  const db = new Database(join(root, 'relay.db'), { fileMustExist: true });
  const edit = db.prepare("UPDATE agent_logs SET event = 'completed' WHERE rowid = ?");
  const rows = db.prepare<[], number>('SELECT max(rowid) FROM agent_logs').pluck().get() ?? 0;
  db.transaction(() => {
    for (let count = 0; count < amount(STANDARD.editedRows); count++)
      edit.run(content.between(1, rows + 1));
  })();
  db.close();
}

/** 81 MB in 1,000 files, beside a log of 60 MB. Resolves with the files' paths. */
export async function buildSmallCell(root: string): Promise<{ files: string[]; log: string }> {
  await (await serveProcess(root)).command.stop();
  const content = new Content('small');
  for (const directory of ['outputs', 'logs'])
    mkdirSync(join(root, directory), { recursive: true });
  const files = Array.from({ length: 1000 }, (_, index) => {
    const path = join(root, 'outputs', content.id());
    writeFileSync(path, index % 2 ? content.noise(81_000) : content.prose(81_000));
    return path;
  });
  const log = join(root, 'logs/agent.log');
  writeFileSync(log, content.prose(60_000_000));
  return { files, log };
}

function grow(root: string, share: number, day: number): void {
  const content = new Content(`day ${day}`);
  const amount = (full: number) => Math.ceil(full * share);
  const repeat = (full: number, step: (index: number) => void) => {
    for (let index = 0; index < amount(full); index++) step(index);
  };
  const upload = (extension: string | undefined, data: Buffer) =>
    writeFileSync(join(root, 'uploads', `${content.id()}.${extension ?? 'bin'}`), data);

  for (const directory of ['uploads', 'logs'])
    mkdirSync(join(root, directory), { recursive: true });
  repeat(STANDARD.media, (index) =>
    upload(['pdf', 'png', 'docx'][index % 3], content.noise(content.between(20_000, 920_000))),
  );
  repeat(STANDARD.texts, (index) =>
    upload(['md', 'txt'][index % 2], content.prose(content.between(2_000, 132_000))),
  );
  repeat(STANDARD.tasks, () => {
    const folder = join(root, 'outputs', content.id());
    mkdirSync(folder, { recursive: true });
    for (const step of [0, 1, 2, 3])
      writeFileSync(join(folder, `step-${step}.md`), content.prose(content.between(200, 8_200)));
  });
  appendFileSync(join(root, 'logs/agent.log'), content.prose(amount(STANDARD.logBytes)));

  const db = new Database(join(root, 'relay.db'), { fileMustExist: true });
  const insert = db.prepare(
    "INSERT INTO agent_logs (id, agent_type, event, payload, timestamp) VALUES (?, 'general', ?, ?, ?)",
  );
  const firstSecond = 1_700_000_000 + day * 3_000_000;
  db.transaction(() =>
    repeat(STANDARD.logRows, (index) => {
      const payload = JSON.stringify({ text: content.prose(content.between(100, 500)).toString() });
      insert.run(
        content.id(),
        ['message', 'tool_start', 'tool_result'][index % 3],
        payload,
        firstSecond + index,
      );
    }),
  )();
  db.close();
}
