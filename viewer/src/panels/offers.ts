// What the trace has for the panels. It takes a pass over the stored totals, so it is asked after the first picture.
import type { Offers } from "../data/analyses";
import { onNewEdition } from "../data/edition";
import { get } from "../data/routes";

let asked: Promise<Offers> | undefined;
export let knownOffers: Offers | null = null;

onNewEdition(() => (asked = undefined));

export function getOffers(): Promise<Offers> {
  return (asked ??= get("panel/offers", {}).then((offers) => (knownOffers = offers)));
}
