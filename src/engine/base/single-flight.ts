/** Background work that a timer starts: never twice at once, and never after the shutdown. */
export class SingleFlight {
  private running?: Promise<void>;
  private stopped = false;

  constructor(private readonly onError: (error: unknown) => void) {}

  get isRunning(): boolean {
    return this.running !== undefined;
  }

  /** Resolves when the work under way has ended, and never rejects. */
  async start(work: () => Promise<void>): Promise<void> {
    if (this.stopped) return;
    this.running ??= work()
      .catch(this.onError)
      .finally(() => (this.running = undefined));
    await this.running;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.running;
  }
}
