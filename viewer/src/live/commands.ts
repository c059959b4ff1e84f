// The buttons of following.ts, as commands. They are there only while the run goes on.
import type { Command } from "../controls/commands";
import type { Host } from "../panels/panel";
import { FOLLOWS } from "../state";

function pressing(id: string, title: string, isDue = () => true): Command {
  const element = (): HTMLButtonElement | null => document.querySelector(`#live:not([hidden]) #${id}:enabled`);
  return { title, applies: () => element() !== null && isDue(), run: () => element()?.click() };
}

export function followCommands({ state }: Host): Command[] {
  if (!state.trace.notes.some(({ code }) => code === "run-not-over")) return [];
  const follows = (): boolean => state.choice(FOLLOWS) !== "";
  return [
    pressing("follow", "Follow the run", () => !follows()),
    pressing("follow", "Stop following the run", follows),
    pressing("read-whole", "Read the whole run"),
  ];
}
