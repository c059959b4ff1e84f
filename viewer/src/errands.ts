// Work that is too slow for the picture, and is wanted whichever tab is open. It starts once the first picture is
// there and the view has settled, and is broken off when what it is about changes.
import { edition } from "./data/edition";
import { attempt } from "./dom";

export interface Errand {
  /** What its result depends on, as plain data. */
  subject(): unknown;
  run(signal: AbortSignal): Promise<void> | void;
}

export class Errands {
  private readonly all: { errand: Errand; subject?: string; stop?: AbortController }[] = [];

  add(errand: Errand): void {
    this.all.push({ errand });
  }

  update(): void {
    for (const each of this.all) {
      const subject = JSON.stringify([each.errand.subject(), edition]);
      if (subject === each.subject) continue;
      each.stop?.abort();
      each.subject = subject;
      const { signal } = (each.stop = new AbortController());
      const run = async (): Promise<void> => each.errand.run(signal);
      attempt(run().catch((error: unknown) => (signal.aborted ? undefined : Promise.reject(error as Error))));
    }
  }
}
