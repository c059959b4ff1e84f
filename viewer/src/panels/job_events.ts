// The kernel events that a job was made from, for the panel of the selection.
import type { Span } from "../data/api";
import { eventsOfJob, isJob } from "../data/jobs";
import { attempt, make, named } from "../dom";
import type { Child } from "../dom";
import { fieldsText } from "../format";
import type { Host } from "./panel";
import { numberColumn, table } from "./table";

/** It fills itself once they are found. */
export function jobEvents(host: Host, job: Span): Child {
  if (!isJob(job)) return "";
  const element = named("job-events", make("div", ""));
  async function fill(): Promise<void> {
    const rows = await eventsOfJob(job);
    const list = table<Span>({
      id: "job-events",
      state: host.state,
      rows,
      columns: [
        { ...numberColumn("at (ns)", (event) => event.start_ns), leastFirst: true },
        { title: "event", value: (event) => `${event.name}  ${fieldsText(event)}` },
      ],
      action: (event) => () => host.reveal(event.id, { otherEnd: job }),
    });
    if (rows.length) element.append(make("h3", "", "Kernel events"), list);
  }
  attempt(fill());
  return element;
}
