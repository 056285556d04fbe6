// Works on valid JSON as text, since parsing it would round long numbers.

const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:]+/g;
const maxIndent = 16;

/** Parses JSON, and gives each number as the string of its digits. */
export const parseDigits = (text) => JSON.parse(text.replace(tokens, (token) => (/^[-\d]/.test(token) ? `"${token}"` : token)));

/** Returns undefined for text that is not JSON. */
export function tryParse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Changes only the white space: numbers, escapes and repeated keys stay as they were sent. */
export function indent(text) {
  let depth = 0;
  const newline = (step) => `\n${'  '.repeat(Math.min((depth += step), maxIndent))}`;
  return text.match(tokens).map((token) => {
    if (token === '{' || token === '[') return token + newline(1);
    if (token === '}' || token === ']') return newline(-1) + token;
    if (token === ',') return token + newline(0);
    return token === ':' ? ': ' : token;
  }).join('');
}
