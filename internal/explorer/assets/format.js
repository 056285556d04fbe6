// Numbers, times and long text, as people read them.

const grouped = new Intl.NumberFormat('en');

export const number = (n) => grouped.format(n);

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

/** Drops the noise that binary arithmetic leaves in a decimal. */
export const decimal = (n) => String(Number(n.toPrecision(12)));

/** Takes RFC 3339 or milliseconds, and gives "2026-03-01 08:15:00". */
export const time = (when) => new Date(when).toISOString().slice(0, 19).replace('T', ' ');

export const clock = (when) => time(when).slice(11);

export const period = (from, to) => `${time(from)} to ${time(from).slice(0, 10) === time(to).slice(0, 10) ? clock(to) : time(to)}`;

/** Keeps the microseconds, which a Date would drop. */
export const exactTime = (text) => text.replace('T', ' ').replace('Z', ' UTC');

export const cut = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
