// A card is enlarged as a popover, which lies above the whole page and closes at Escape or a click beside it.
// card.css says how it then looks.
const pause = (milliseconds) => new Promise((later) => setTimeout(later, milliseconds))
const cardOf = (view) => view && (view.el.classList.contains("card") ? view.el : cardOf(view.parent))
const cardAt = (event) => event.composedPath().find((element) => element.classList?.contains("card"))
const plotsOf = (card) => Bokeh.index.query((view) => view.model.type == "Figure" && cardOf(view) == card)

// Until the figure has been laid out and painted anew. If its size does not change after all, that never happens.
async function redrawn(plot) {
  const {width, height} = plot.bbox
  for (let tries = 0; tries < 30 && plot.bbox.width == width && plot.bbox.height == height; tries++) await pause(30)
  await pause(120)
}

// Text on a canvas follows no stylesheet. This returns what puts it back.
function magnifyText({title, left, below}) {
  const factor = Math.min(Math.max(innerWidth / 800, 1), 2.2), axes = [...left, ...below]
  const sizes = [[title, "text_font_size"], ...axes.flatMap((axis) => [[axis, "axis_label_text_font_size"], [axis, "major_label_text_font_size"]])]
    .filter(([model, name]) => model?.[name]).map(([model, name]) => [model, name, model[name]])
  const set = (by) => sizes.forEach(([model, name, size]) => model.setv({[name]: size.replace(/[\d.]+/, (n) => n * by)}, {sync: false}))
  set(factor)
  return () => set(1)
}

async function enlarge(card, plot) {
  const hole = Object.assign(document.createElement("div"), {style: `height: ${card.offsetHeight}px`})
  const before = plot?.frame.bbox, shrinkText = plot && magnifyText(plot.model)
  card.before(hole)
  card.popover = "auto"
  card.showPopover()
  card.ontoggle = ({newState}) => {
    if (newState == "open") return
    card.popover = null
    for (const name of ["--figure-width", "--figure-height"]) card.style.removeProperty(name)
    shrinkText?.()
    hole.remove()
  }
  if (!plot) return
  await redrawn(plot)
  // A picture that is zoomed, or shares its ranges, cannot refit them. So its frame keeps its shape, or it would stretch.
  const {match_aspect, x_range} = plot.model, frame = plot.frame.bbox
  if (card.popover && match_aspect && (x_range.have_updated_interactively || x_range.linked_plots.size > 1)) {
    const scale = Math.min(frame.width / before.width, frame.height / before.height)
    card.style.setProperty("--figure-width", `${plot.bbox.width - frame.width + scale * before.width}px`)
    card.style.setProperty("--figure-height", `${plot.bbox.height - frame.height + scale * before.height}px`)
    await redrawn(plot)
  }
}

export function render({view}) {
  Bokeh.index.add(view.root)  // Under ipywidgets, nothing else does.
  if (document.enlargesCards) return  // A notebook has one of these in each live cell.
  document.enlargesCards = true

  document.addEventListener("input", (event) => {
    const [list] = event.composedPath()
    if (!list.classList?.contains("save")) return
    for (const plot of plotsOf(cardAt(event))) plot.model.tags = [Date.now(), list.value]
    list.selectedIndex = 0
  })

  document.addEventListener("click", (event) => {
    if (!event.composedPath()[0].classList?.contains("enlarge") || event.detail > 1) return
    const card = cardAt(event)
    if (card.popover) return card.hidePopover()
    enlarge(card, ...plotsOf(card))
  })

  document.addEventListener("save-figure", async ({detail: {figure, name}}) => {
    const plot = Bokeh.index.find_one(figure), card = cardOf(plot), small = !card.popover
    if (small) await enlarge(card, plot)
    const href = URL.createObjectURL(await plot.export().to_blob())
    if (small && card.popover) card.hidePopover()
    Object.assign(document.createElement("a"), {href, download: `${name}.png`}).click()
    setTimeout(() => URL.revokeObjectURL(href), 60000)
  })
}
