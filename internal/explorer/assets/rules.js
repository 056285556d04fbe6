// Finds a rule in its contract's source. It goes by indentation, so it may miss a rule in unusual YAML.

const depthOf = (line) => line.search(/[^ ]/);
const isBlank = (line) => /^\s*(#|$)/.test(line);

/** The line at start, and the deeper ones under it. */
function entry(lines, start) {
  let end = start + 1;
  for (let i = end; i < lines.length && (isBlank(lines[i]) || depthOf(lines[i]) > depthOf(lines[start])); i++) {
    if (!isBlank(lines[i])) end = i + 1;
  }
  return lines.slice(start, end).map((line) => line.slice(depthOf(lines[start]))).join('\n');
}

/** The entries directly under a key of the file. */
function entriesOf(lines, key) {
  const entries = [];
  const start = lines.findIndex((line) => line.startsWith(`${key}:`));
  for (let i = start + 1, depth; start >= 0 && i < lines.length && !/^\w/.test(lines[i]); i++) {
    if (!isBlank(lines[i]) && depthOf(lines[i]) === (depth ??= depthOf(lines[i]))) entries.push(entry(lines, i));
  }
  return entries;
}

const nameOf = (item) => item.match(/(?:^-|[{,\n])\s*name:\s*["']?([\w.-]+)/)?.[1];

/** Returns the text of a rule or deadline, after the names under "let" that it uses, or undefined. */
export function ruleSource(source, name) {
  const lines = source.split(/\r?\n/);
  const rule = [...entriesOf(lines, 'rules'), ...entriesOf(lines, 'deadlines')].find((item) => nameOf(item) === name);
  const definitions = entriesOf(lines, 'let');
  const words = new Set(rule?.match(/\w+/g));
  const isUsed = (definition) => words.has(definition.match(/\w+/)?.[0]);
  for (const definition of definitions.toReversed()) {
    if (isUsed(definition)) for (const word of definition.match(/\w+/g)) words.add(word);
  }
  const used = definitions.filter(isUsed).join('\n');
  return used ? `let:\n${used.replace(/^/gm, '  ')}\n\n${rule}` : rule;
}
