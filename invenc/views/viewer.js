// Draws the chosen weight at the chosen step. Python has worked out every series: see viewer.py for the names.
const state = slider.state ??= start()

function start() {
  const own = {frames: JSON.parse(saved), drawing: false}
  own.savedStep = own.frames.at(-1)?.step ?? -Infinity
  if (channel) {
    own.sent = (window.invencFrames ??= {})[channel] ??= []
    document.addEventListener(channel, () => draw())
  } else {
    document.addEventListener("invenc-weight", (event) => { weight.value = event.detail })
  }
  return own
}

const gaps = (values) => values.map((value) => value ?? NaN)
const readingOf = (each) => each.readings[Math.min(Number(way.value), each.readings.length - 1)]

function frame(figure, x, y) {
  for (const [range, [start, end]] of [[figure.x_range, x], [figure.y_range, y]]) {
    if (range.reset_start != start || range.reset_end != end) range.setv({start, end, reset_start: start, reset_end: end})
  }
}

function drawPicture([figure, source, scale, across, down], picture) {
  const levels = Uint8Array.from(atob(picture.levels), (letter) => letter.charCodeAt(0))
  const image = Bokeh.require("core/util/ndarray").ndarray(levels, {dtype: "uint8", shape: picture.size})
  const [rows, columns] = picture.shape
  figure.match_aspect = !picture.down || Math.max(rows / columns, columns / rows) <= 8
  source.data = {image: [image], x: [0.5], y: [0.5], dw: [columns], dh: [rows]}
  scale.setv({low: -picture.limit, high: picture.limit})
  across.setv({axis_label: picture.across, visible: !!picture.down, bounds: [0.5, columns + 0.5]})
  down.setv({axis_label: picture.down, visible: !!picture.down, bounds: [0.5, rows + 0.5]})
  if (picture.title) figure.title.text = picture.title
}

function drawOverview(weights, place, top) {
  const [figure, bars, random, picked, names] = overview, x = weights.map((_, index) => index + 1)
  bars.data = {x, top: weights.map((each) => readingOf(each).reid)}
  names.data = {x, name: weights.map((each) => each.name)}
  random.data = {x: x.flatMap((at) => [at - 0.5, at + 0.5, NaN]), y: weights.flatMap((each) => Array(3).fill(readingOf(each).random))}
  picked.data = {x: [place + 1], y: [-0.05 * top]}
  figure.below[0].ticker.min_interval = 1
  frame(figure, [0.4, weights.length + 0.6], [-0.1 * top, 1.05 * top])
}

function drawTimeline(frames, shown, top) {
  const [figure, all, chosen, dot] = timeline, steps = frames.map((each) => each.step)
  const byName = frames.map((each) => new Map(each.weights.map((one) => [one.name, readingOf(one).reid])))
  const curve = (name) => byName.map((each) => each.get(name) ?? NaN)
  const names = [...new Set(byName.flatMap((each) => [...each.keys()]))]
  all.data = {x: names.flatMap(() => [...steps, NaN]), y: names.flatMap((name) => [...curve(name), NaN])}
  chosen.data = {x: steps, y: curve(weight.value)}
  dot.data = {x: [steps[shown]], y: [chosen.data.y[shown]]}
  const margin = 0.03 * (steps.at(-1) - steps[0]) || 1
  frame(figure, [steps[0] - margin, steps.at(-1) + margin], [-0.1 * top, 1.05 * top])
}

function drawSpectrum(reading, first) {
  const [figure, sources] = spectrum, lines = {...reading.lines, start: first?.lines.own ?? [[], []]}
  for (const name in lines) sources[name].data = {x: lines[name][0], y: gaps(lines[name][1])}
  const ends = [...reading.range, ...first?.range ?? []], x = lines.own[0]
  frame(figure, [x[0], x.at(-1)], [Math.min(...ends), Math.max(...ends)])
}

function drawAll(tapped) {
  const frames = state.frames.concat((state.sent ?? []).filter((each) => each.step > state.savedStep))
  const end = Math.max(frames.length - 1, 1)  // A slider that stands at the end follows the training.
  slider.setv({end, value: slider.value >= slider.end ? end : slider.value, visible: frames.length > 1})
  const shown = Math.min(slider.value, frames.length - 1), weights = frames[shown]?.weights ?? []
  label.text = frames.length > 1 || channel ? frames[shown]?.label ?? "" : ""
  if (!weights.length) {
    words.text = frames.length ? frames[shown].warning + "No weight could be measured here." : "Waiting for watch.record(step)."
    return
  }
  const names = weights.map((each) => each.name)
  if (names.join() != weight.options.join()) weight.options = names
  if (names[tapped] || !names.includes(weight.value)) weight.value = names[tapped] ?? names[0]
  way.visible = weights.some((each) => each.readings.length > 1)
  const place = names.indexOf(weight.value), reading = readingOf(weights[place])
  const first = frames.length > 1 && frames[0].weights.find((each) => each.name == weight.value)
  const top = frames.flatMap((each) => each.weights.map(readingOf)).reduce((most, each) => Math.max(most, each.reid, each.random), 0.1)
  words.text = frames[shown].warning + reading.text
  drawOverview(weights, place, top)
  if (frames[0].step != null) drawTimeline(frames, shown, top)
  drawSpectrum(reading, first ? readingOf(first) : null)
  drawPicture(pictures[0], reading.gramian)
  drawPicture(pictures[1], weights[place].patterns)
}

function draw(tapped) {
  if (state.drawing) return
  state.drawing = true
  try { drawAll(tapped) } finally { state.drawing = false }
}

draw(cb_obj.event_name == "tap" ? Math.round(cb_obj.x) - 1 : undefined)
