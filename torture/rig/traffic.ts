import { setTimeout as sleep } from 'node:timers/promises';
import { type Answer, Http } from '../../test/support/http.js';
import { type Facts, type StoredDocument, uploadFact } from './content.js';

import { Random } from './random.js';
import type { Rig } from './rig.js';
import { until } from './until.js';

export const keyed = (key: string) => ({ 'Idempotency-Key': key });

export interface Write {
  facts: string[];
  /** Its `Idempotency-Key`. */
  key?: string;
  effect: 'adds' | 'removes' | 'fails';
  outcome: 'acknowledged' | 'refused' | 'unanswered';
  /** On the clock of `performance.now`. */
  sentAt: number;
  answeredAt: number;
}

const PREFIX = 'traffic-';

function contentOf(name: string): Buffer {
  const random = new Random(name);
  return random.bytes(random.int(100, 40_000));
}

const factsOf = (name: string) => [`document ${name}`, uploadFact(contentOf(name))];

/** What clients have sent, and what they were told. */
export class Writes {
  constructor(readonly writes: Write[] = []) {}

  /** As it would stand had the server died at `time`. */
  asOf(time: number): Writes {
    const sent = this.writes.filter(({ sentAt }) => sentAt <= time);
    return new Writes(
      sent.map((write) => (write.answeredAt <= time ? write : { ...write, outcome: 'unanswered' })),
    );
  }

  /**
   * What `base` becomes under the writes.
   * @param applies Whether a write has to show, must not show, or (undefined) may do either.
   */
  applyTo(base: Facts, applies: (write: Write) => boolean | undefined): [Facts, Facts] {
    const [expected, undecided] = [new Set(base), new Set<string>()];
    for (const write of this.writes.filter(({ outcome }) => outcome !== 'refused')) {
      const verdict = write.outcome === 'acknowledged' ? applies(write) : undefined;
      for (const fact of write.facts) {
        if (verdict === undefined) undecided.add(fact);
        else if (verdict && write.effect === 'adds') expected.add(fact);
        else if (verdict) expected.delete(fact);
      }
    }
    return [expected, undecided];
  }
}

/** Clients that upload, delete and log without end, and remember what they were told. */
export class Traffic extends Writes {
  /** Answers that a healthy server does not give. */
  readonly problems: string[] = [];
  private readonly clients: Promise<void>[];
  private stopped = false;

  /** It deletes only earlier `documents`, so that no fact is written twice. */
  constructor({ http }: Rig, documents: StoredDocument[], random: Random) {
    super();
    const deletable = documents.filter(({ name }) => name.startsWith(PREFIX));
    const upload = (name: string) =>
      this.send(
        'adds',
        factsOf(name),
        new Http(http.url, keyed(name)).upload(name, contentOf(name)),
        name,
      );
    const log = (event: string) =>
      this.send(
        'adds',
        [`log ${event}`],
        http.post('/api/logs', { agentType: 'traffic', event }, keyed(event)),
        event,
      );
    const row = (event: string, taskId?: string) => ({ agentType: 'traffic', event, taskId });
    const logBatch = (...events: string[]) =>
      this.send(
        'adds',
        events.map((event) => `log ${event}`),
        http.post(
          '/api/logs',
          events.map((event) => row(event)),
        ),
      );
    // This write has no facts, so its first row is a stray wherever it shows.
    const logInVain = (event: string) =>
      this.send('fails', [], http.post('/api/logs', [row(event), row(event, 'no such task')]));
    // Writes that arrive together share a commit, and the one that fails must take no other with it.
    const logTogether = async (word: string) => {
      await Promise.all([
        log(`${word}-1`),
        logInVain(`${word}-2`),
        logBatch(`${word}-3`, `${word}-4`),
        log(`${word}-5`),
      ]);
    };
    const remove = async () => {
      const document = deletable.shift();
      if (document)
        await this.send(
          'removes',
          factsOf(document.name),
          http.delete(`/api/uploads/${document.id}`),
        );
    };
    this.clients = [
      this.repeat(random.fork(), (word) => upload(`${PREFIX}${word}.bin`)),
      this.repeat(random.fork(), logTogether),
      this.repeat(random.fork(), remove),
    ];
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all(this.clients);
  }

  acknowledgedSince(time: number): Promise<boolean> {
    return until('a write to be acknowledged', () =>
      this.writes.some(({ sentAt, outcome }) => outcome === 'acknowledged' && sentAt > time),
    );
  }

  private async repeat(random: Random, write: (word: string) => Promise<void>): Promise<void> {
    while (!this.stopped) {
      await write(random.word());
      await sleep(random.int(5, 40));
    }
  }

  private async send(
    effect: Write['effect'],
    facts: string[],
    request: Promise<Answer>,
    key?: string,
  ): Promise<void> {
    const sentAt = performance.now();
    const answer = await request.catch(() => undefined);
    const outcome = !answer ? 'unanswered' : answer.status < 300 ? 'acknowledged' : 'refused';
    this.writes.push({ facts, key, effect, outcome, sentAt, answeredAt: performance.now() });
    if (answer && outcome === 'refused' && !isFairRefusal(answer, effect))
      this.problems.push(`a write was answered ${answer.status}: ${answer.bytes.toString()}`);
  }
}

/** A restore or a clear may have taken away what a client then tries to delete, and some writes are meant to fail. */
function isFairRefusal({ status, headers }: Answer, effect: Write['effect']): boolean {
  return status === 503 ? headers.has('retry-after') : status === 404 && effect !== 'adds';
}
