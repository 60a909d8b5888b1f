import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { takeSnapshot } from '../snapshots/helpers.js';
import { startCell } from '../support/test-cell.js';

// A state maps a path to what stands there. Many histories run side by side, each in a folder of its
// own, so that one revert through the server tries them all.
const HISTORIES = 60;
const PATHS = ['a', 'b', 'a/x', 'a/y', 'b/x', 'a/x/z'];
const FOLDER = 'folder';
const THINGS = [
  FOLDER,
  'file one',
  'file two',
  'program one',
  'link b',
  'link nowhere',
  undefined,
  undefined,
];

const above = (path) => (dirname(path) === '.' ? [] : [dirname(path), ...above(dirname(path))]);
const below = (state, path) => [...state.keys()].filter((other) => other.startsWith(`${path}/`));

const [START, ACCIDENT, SINCE, AFTERWARDS] = [5, 3, 2, 2].map((count, era) =>
  fc
    .sample(
      fc.array(fc.tuple(fc.constantFrom(...PATHS), fc.constantFrom(...THINGS)), {
        minLength: 1,
        maxLength: count,
      }),
      { seed: 20300131 + era, numRuns: HISTORIES, unbiased: true },
    )
    .flatMap((edits, n) => edits.map(([path, thing]) => [`${n}/${path}`, thing])),
);

function edited(before, edits) {
  const state = new Map(before);
  for (const [path, thing] of edits) {
    for (const other of [path, ...below(state, path)]) state.delete(other);
    if (thing)
      for (const other of [...above(path), path]) state.set(other, other === path ? thing : FOLDER);
  }
  return state;
}

/** The model: what differs is taken back, but no folder goes while it holds anything that stays. */
function takenBack(earlier, later, live, overwrite = false) {
  const state = new Map(live);
  for (const path of [...new Set([...earlier.keys(), ...later.keys()])].sort().reverse()) {
    const [was, became, is] = [earlier, later, live].map((it) => it.get(path));
    const isRival = overwrite && (was || became !== FOLDER);
    if (was === became || (is !== became && !isRival)) continue;
    if (is === FOLDER && below(state, path).length > 0) continue;
    if (was) state.set(path, was);
    else state.delete(path);
  }
  for (const path of [...state.keys()]) {
    if (above(path).some((folder) => (state.get(folder) ?? FOLDER) !== FOLDER)) state.delete(path);
    else for (const folder of above(path)) state.set(folder, FOLDER);
  }
  return state;
}

function write(root, state) {
  fs.rmSync(root, { recursive: true, force: true });
  fs.mkdirSync(root, { recursive: true });
  for (const [path, thing] of [...state].sort()) {
    const [type, content] = thing.split(' ');
    if (type === FOLDER) fs.mkdirSync(join(root, path), { recursive: true });
    else if (type === 'link') fs.symlinkSync(content, join(root, path));
    else fs.writeFileSync(join(root, path), content, { mode: type === 'program' ? 0o700 : 0o600 });
  }
}

function read(root, folder = '') {
  const entries = fs.readdirSync(join(root, folder)).flatMap((name) => {
    const [path, absolute] = [join(folder, name), join(root, folder, name)];
    const stats = fs.lstatSync(absolute);
    if (stats.isDirectory()) return [[path, FOLDER], ...read(root, path)];
    if (stats.isSymbolicLink()) return [[path, `link ${fs.readlinkSync(absolute)}`]];
    return [[path, `${stats.mode & 0o100 ? 'program' : 'file'} ${fs.readFileSync(absolute)}`]];
  });
  return new Map(entries);
}

it('reverts files and undoes that as the model does, with edits between', async () => {
  const cell = await startCell();
  const root = cell.path('outputs');
  const snapshotOf = async (state) => (write(root, state), (await takeSnapshot(cell)).id);
  const expectAfter = async (path, body, live, expected) => {
    write(root, live);
    const answer = await cell.http.post(`/api/snapshots/${path}`, body);
    expect(answer.body).toMatchObject({ success: true });
    expect(answer.body.conflicts.length).toBeGreaterThan(5);
    expect(Object.fromEntries(read(root))).toEqual(Object.fromEntries(expected));
  };

  const earlier = edited(new Map(), START);
  const later = edited(earlier, ACCIDENT);
  const live = edited(later, SINCE);
  const stretch = { from: await snapshotOf(earlier), to: await snapshotOf(later) };
  for (const conflicts of ['keep', 'overwrite']) {
    const overwrite = conflicts === 'overwrite';
    const written = takenBack(earlier, later, live, overwrite);
    await expectAfter('revert', { ...stretch, conflicts }, live, written);
    const { restoreId } = (await cell.http.get('/api/snapshots/restores')).body.undo;
    const now = edited(written, AFTERWARDS);
    await expectAfter(
      `restores/${restoreId}/undo`,
      { conflicts },
      now,
      takenBack(live, written, now, overwrite),
    );
  }
});
