// Lets the pointer and the keyboard explore a drawn series.

import { el, fill } from './dom.js';
import { draw, layOut } from './drawing.js';
import { number, time } from './format.js';
import { recordHref } from './links.js';

// A shorter drag, in pixels, is a click.
const minDrag = 8;

const describe = (point) => [
  el('strong', {}, point.verdict === 'missed' ? 'Missed deadline' : point.value ?? 'No number'),
  point.rules && el('span', {}, point.verdict === 'missed' ? point.rules : `${point.verdict}: ${point.rules}`),
  el('span', {}, `${time(point.time)} · record ${number(point.index)}`),
];

/** Calls zoom with two times when the visitor drags across a range. */
export function plot(series, zoom, signal) {
  const points = [...series.points.filter(({ value, verdict }) => value !== undefined || verdict !== 'accepted'), ...series.misses]
    .sort((a, b) => a.index - b.index);
  const picture = el('div');
  const ring = el('div', { class: 'ring', hidden: true });
  const tip = el('div', { class: 'tip', role: 'status', hidden: true });
  const band = el('div', { class: 'band', hidden: true });
  let frame, chosen, dragFrom;

  function choose(i) {
    const point = points[(chosen = i)];
    ring.hidden = tip.hidden = !point;
    if (!point) return;
    const [x, y] = [frame.x(point.time), frame.yOf(point)];
    fill(tip, describe(point));
    ring.style.translate = `${x}px ${y}px`;
    const left = Math.max(0, Math.min(x - tip.offsetWidth / 2, frame.width - tip.offsetWidth));
    tip.style.translate = `${left}px ${y - tip.offsetHeight - 14}px`;
  }

  function place({ clientX, clientY }) {
    const box = picture.getBoundingClientRect();
    return [clientX - box.left, clientY - box.top];
  }

  function nearest(x, y) {
    let best;
    let least = Infinity;
    points.forEach((point, i) => {
      const distance = (frame.x(point.time) - x) ** 2 + (frame.yOf(point) - y) ** 2;
      if (distance < least) [best, least] = [i, distance];
    });
    return best;
  }

  function leave() {
    dragFrom = undefined;
    band.hidden = true;
    choose(undefined);
  }

  function onpointermove(event) {
    const [x, y] = place(event);
    band.hidden = !(Math.abs(x - dragFrom) >= minDrag);
    choose(band.hidden ? nearest(x, y) : undefined);
    if (!band.hidden) Object.assign(band.style, { left: `${Math.min(x, dragFrom)}px`, width: `${Math.abs(x - dragFrom)}px` });
  }

  function onpointerup(event) {
    const [x, y] = place(event);
    if (dragFrom === undefined) return;
    if (!band.hidden) zoom(frame.timeAt(Math.min(x, dragFrom)), frame.timeAt(Math.max(x, dragFrom)));
    else if (!event.target.closest('a')) location.hash = recordHref(points[nearest(x, y)].index);
    leave();
  }

  function onkeydown(event) {
    const wanted = (point) => !event.shiftKey || point.verdict !== 'accepted';
    const target = {
      ArrowLeft: () => points.findLastIndex((point, i) => i < (chosen ?? Infinity) && wanted(point)),
      ArrowRight: () => points.findIndex((point, i) => i > (chosen ?? -1) && wanted(point)),
      Home: () => 0,
      End: () => points.length - 1,
    }[event.key]?.();
    if (event.key === 'Enter' && points[chosen]) location.hash = recordHref(points[chosen].index);
    if (target === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (target >= 0) choose(target);
  }

  const area = el('div', {
    class: 'plot', tabindex: 0, role: 'application',
    'aria-label': 'Chart. The arrow keys go from reading to reading, or with Shift from breach to breach. Enter opens the record.',
    onpointerdown: (event) => { if (event.button === 0) [dragFrom] = place(event); },
    ondragstart: (event) => event.preventDefault(),
    onpointermove, onpointerup, onkeydown, onpointerleave: leave, onpointercancel: leave,
    onblur: () => choose(undefined),
  }, picture, band, ring, tip);

  const observer = new ResizeObserver(() => {
    if (area.clientWidth === 0) return;
    frame = layOut(series, area.clientWidth, area.clientHeight);
    fill(picture, draw(series, frame));
    choose(chosen);
  });
  observer.observe(area);
  signal.addEventListener('abort', () => observer.disconnect());
  return area;
}
