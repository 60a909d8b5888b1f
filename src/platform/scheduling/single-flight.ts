/** Background work that a timer starts: never twice at once, and never after the shutdown. */
export class SingleFlight {
  private running?: Promise<void>;
  private stopped = false;

  constructor(private readonly onError: (error: unknown) => void) {}

  start(work: () => Promise<void>): void {
    if (this.stopped) return;
    this.running ??= work()
      .catch(this.onError)
      .finally(() => (this.running = undefined));
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.running;
  }
}
