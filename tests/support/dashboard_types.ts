// Grafana's own type, as JSON can spell it: with strings for enums, and null for the lowest step.
import { Dashboard } from "@grafana/schema";

type AsJson<T> = T extends string
  ? `${T}`
  : T extends number
    ? number
    : T extends object
      ? { [K in keyof T]: AsJson<T[K]> }
      : T;

// Prometheus's annotations have keys of their own, which the core schema does not list.
type Annotation = NonNullable<NonNullable<Dashboard["annotations"]>["list"]>[number] &
  Record<"expr" | "step" | "titleFormat" | "textFormat", string>;

type Board = AsJson<Omit<Dashboard, "annotations"> & { annotations: { list: Annotation[] } }>;
