import { randomUUID } from 'node:crypto';
import { add, readSmall, type Session } from './session.js';

// A prune posts the copies that it means to remove, and only then looks for points that need them.
// A push writes its point, and only then looks for notices. So one of the two always sees the other,
// however long either sleeps. A notice is no lock: at worst it has a piece sent once more.

const NOTICES = 'removing/';
const MAX_NOTICE_BYTES = 64 * 1024 * 1024;

export interface Notice {
  name: string;
  copies: string[];
}

export async function postNotice(session: Session, copies: string[]): Promise<Notice> {
  const name = NOTICES + randomUUID();
  await add(session, name, Buffer.from(copies.join('\n')));
  return { name, copies };
}

export async function readNotices(session: Session): Promise<Notice[]> {
  const notices: Notice[] = [];
  for (const { name } of await session.destination.list(NOTICES)) {
    const text = (await readSmall(session, name, MAX_NOTICE_BYTES))?.toString();
    if (text) notices.push({ name, copies: text.split('\n') });
  }
  return notices;
}
