import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { changeEverything, writeFile } from './changes.js';
import { type Facts, uploadFact } from './content.js';
import { type Operation, type Preparation, startFrom } from './operations.js';
import type { Random } from './random.js';
import { type Rig, succeeded } from './rig.js';
import { keyed } from './traffic.js';

/** No other change touches this folder, so taking an accident back meets no conflict. */
const FOLDER = 'sessions/accident';

const listRestores = ({ http }: Rig) =>
  succeeded<{ undo: { restoreId: string } | null }>(http.get('/api/snapshots/restores'));

/** A partial restore, which keeps every write. Once it shows, it can be undone. */
async function change(
  rig: Rig,
  path: string,
  body: object,
  replaces: (before: Facts) => Facts,
): Promise<Operation> {
  const key = randomUUID();
  const run = (sent: string = key) => rig.http.post(`/api/snapshots/${path}`, body, keyed(sent));
  const earlier = (await listRestores(rig)).undo?.restoreId;
  return {
    run,
    key,
    replaces,
    keepsWrites: true,
    adds: 'snapshot',
    async check(_answered, state) {
      const id = (await listRestores(rig)).undo?.restoreId;
      if (state === 'old') return id === earlier ? [] : ['the undo of the restore before is lost'];
      if (id === undefined || id === earlier) return ['it cannot be undone'];
      const { status, bytes } = await rig.http.post(`/api/snapshots/restores/${id}/undo`, {
        dryRun: true,
      });
      return status === 200 ? [] : [`its undo is refused: ${bytes.toString()}`];
    },
  };
}

/** Does to any state what led from `from` to `to`. */
const moving = (from: Facts, to: Facts) => (before: Facts) =>
  new Set([
    ...[...before].filter((fact) => to.has(fact) || !from.has(fact)),
    ...[...to].filter((fact) => !from.has(fact)),
  ]);

/** A project with a task, which has a log and a document. */
async function addProject(rig: Rig, random: Random) {
  const [id, content] = [random.word(), random.bytes(2000)];
  await succeeded(rig.http.upload(`${id}.bin`, content));
  rig.sql(`
    INSERT INTO projects (id, name, created_at, updated_at) VALUES ('${id}', '${id}', 1, 1);
    INSERT INTO tasks (id, title, project_id, created_at, updated_at) VALUES ('${id}', '', '${id}', 1, 1);
    INSERT INTO agent_logs (id, task_id, agent_type, event, timestamp) VALUES ('${id}', '${id}', '', '${id}', 1);
    UPDATE documents SET task_id = '${id}' WHERE original_name = '${id}.bin'`);
  return { id, facts: [`project ${id}`, `log ${id}`, `document ${id}.bin`, uploadFact(content)] };
}

async function deleteProject(rig: Rig, id: string): Promise<void> {
  for (const document of rig.column(`SELECT id FROM documents WHERE task_id = '${id}'`))
    await succeeded(rig.http.delete(`/api/uploads/${document}`));
  for (const table of ['agent_logs', 'tasks', 'projects'])
    rig.sql(`DELETE FROM ${table} WHERE id = '${id}'`);
}

export const undelete: Preparation = async (rig, random) => {
  await startFrom(rig, random, 0);
  const { id, facts } = await addProject(rig, random);
  const source = await rig.takeSnapshot();
  await deleteProject(rig, id);
  await rig.takeSnapshot();
  await changeEverything(rig, random);
  const records = [{ kind: 'project', id }];
  return change(
    rig,
    `${source.id}/restore-items`,
    { records },
    (before) => new Set([...before, ...facts]),
  );
};

/** Rows and files are added, changed and removed between two snapshots, and work goes on afterwards. */
async function accident(rig: Rig, random: Random) {
  await startFrom(rig, random, 0);
  const remove = (path: string) =>
    rmSync(join(rig.cell.root, FOLDER, path), { recursive: true, force: true });
  remove('');
  for (const path of ['edited', 'removed/file'])
    writeFile(rig, `${FOLDER}/${path}`, random.bytes(5000));
  const { id } = await addProject(rig, random);
  const from = await rig.takeSnapshot();

  await deleteProject(rig, id);
  await addProject(rig, random);
  remove('removed');
  for (const path of ['edited', 'added/file'])
    writeFile(rig, `${FOLDER}/${path}`, random.bytes(5000));
  const to = await rig.takeSnapshot();
  await changeEverything(rig, random);
  return {
    stretch: { from: from.id, to: to.id },
    earlier: rig.contentOf(from).facts,
    later: rig.contentOf(to).facts,
  };
}

export const revert: Preparation = async (rig, random) => {
  const { stretch, earlier, later } = await accident(rig, random);
  return change(rig, 'revert', stretch, moving(later, earlier));
};

export const undo: Preparation = async (rig, random) => {
  const { stretch, earlier, later } = await accident(rig, random);
  await succeeded(rig.http.post('/api/snapshots/revert', stretch));
  await changeEverything(rig, random);
  const { undo } = await listRestores(rig);
  return change(rig, `restores/${undo?.restoreId ?? ''}/undo`, {}, moving(earlier, later));
};
