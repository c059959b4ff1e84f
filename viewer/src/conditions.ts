// Tests of a span's arguments in a saved report, as src/query/conditions.c makes them in the server.

function holds(args: Record<string, unknown>, condition: string): boolean {
  const [, key, sign, orEqual, wanted] = (/^([^=!<>~]*)(.?)(=?)(.*)$/s.exec(condition) ?? []).map((part) =>
    part.trim(),
  );
  if (!Object.hasOwn(args, key)) return false;
  const value = typeof args[key] === "string" ? args[key] : JSON.stringify(args[key]);
  if (sign === "~") return value.includes(wanted);
  if (sign !== "<" && sign !== ">") return (!wanted || value === wanted) === (sign !== "!");
  const [a, b] = [value, wanted].map((text) => (text ? Number(text) : NaN));
  return a === b ? Boolean(orEqual) : sign === "<" ? a < b : a > b;
}

export function conditionsHold(args: Record<string, unknown>, conditions: string): boolean {
  return !conditions || conditions.split("&&").every((condition) => holds(args, condition));
}
