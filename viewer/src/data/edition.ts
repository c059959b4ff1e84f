// A run that is still going is read again and again, and each reading is an edition of its trace
// (src/serve/editions.h). Spans and tracks have other numbers in each, so whatever keeps an answer must key it by
// `edition`, or forget it in `onNewEdition`.
import type { Trace } from "./api";

export interface Edition {
  number: number;
  is_going: boolean;
  from_ns: number; // the time in which nothing is missing yet
  to_ns: number;
  trace: Trace;
}

const POLL_MS = 10;

export let edition = 0;
const forgetters: (() => void)[] = [];
let unanswered = 0;

export function onNewEdition(forget: () => void): void {
  forgetters.push(forget);
}

/** Call it only just after `allAnswered`, so that no answer from the old one is taken for one from the new. */
export function useEdition(number: number): void {
  edition = number;
  for (const forget of forgetters) forget();
}

export function awaited<T>(answer: Promise<T>): Promise<T> {
  unanswered++;
  return answer.finally(() => unanswered--);
}

export async function allAnswered(): Promise<void> {
  do await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  while (unanswered);
}
