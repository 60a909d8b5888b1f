import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { Http } from '../../test/support/http.js';
import { cleanEnvironment, type Variables } from '../../test/support/process.js';

const HOST = new URL('warm-server.child.js', import.meta.url);

export interface PointOrder {
  destination: string;
  identityFile: string;
  target: string;
  point: string;
}

/**
 * Starts and stops the built server again and again in one process. Loading the code is most of a
 * start, and a state that was built on the disk needs no new process to be judged.
 */
export class WarmServer {
  readonly child: ChildProcess;

  constructor(variables: Variables) {
    this.child = fork(HOST, {
      env: cleanEnvironment(variables),
      execArgv: ['--min-semi-space-size=32'],
    });
  }

  async start(): Promise<Http> {
    return new Http(await this.ask('start'));
  }

  async stop(): Promise<void> {
    await this.ask('stop');
  }

  /** What `vault restore` does, without the start of a process. */
  async restorePoint(order: PointOrder): Promise<void> {
    await this.ask('restorePoint', order);
  }

  async end(): Promise<void> {
    if (this.child.kill('SIGKILL')) await once(this.child, 'exit');
  }

  private async ask(
    request: 'start' | 'stop' | 'restorePoint',
    order?: PointOrder,
  ): Promise<string> {
    const ended = new AbortController();
    const onExit = () => ended.abort(new Error('The server’s process has ended.'));
    this.child.once('exit', onExit).send({ request, order });
    const [{ url = '', failure }] = (await once(this.child, 'message', ended).finally(() =>
      this.child.off('exit', onExit),
    )) as [{ url?: string; failure?: string }];
    if (failure) throw new Error(`${request} failed: ${failure}`);
    return url;
  }
}
