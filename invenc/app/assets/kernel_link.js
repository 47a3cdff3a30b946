// A kernel that has stopped tells the page nothing, so the view asks. It asks only while someone is looking, since
// JupyterHub would take the questions for work and never shut an idle server down.
const PATIENCE = 4, IDLE_MS = 120000
const SILENT = "The kernel is not answering. If a cell is running, this view will catch up when that ends. " +
  "If the kernel has stopped or was restarted, run this cell again."
const NOTICE = "padding: 9px 13px; border-radius: 8px; font-size: 13.5px; background: #f28e1c26; border: 1px solid #f28e1c99"

export function render({model, view}) {
  const line = Object.assign(document.createElement("div"), {role: "alert"})
  const page = Math.random().toString(36).slice(2), events = ["pointermove", "pointerdown", "keydown", "wheel"]
  let unanswered = 0, ready = false, visible = false, active = Date.now(), ticks = 0

  // Each of the kernel's changes would be sent back to it, and an echo that came late would undo a newer change.
  const doc = model.document, announce = Object.getPrototypeOf(doc)._trigger_on_change
  doc._trigger_on_change = (event) => event.sync && announce.call(doc, event)
  const patch = doc.apply_json_patch.bind(doc)
  doc.apply_json_patch = (...message) => {  // A busy kernel answers nothing, but may still draw.
    unanswered = 0
    draw()
    patch(...message)
  }
  // Panel gathers a drag's events while it waits for an answer, so it need not wait before the first as well.
  doc.roots().find((root) => root.properties.debounce)?.setv({debounce: 0}, {sync: false})
  view.root.el.dataset.lmSuppressShortcuts = true  // Otherwise JupyterLab takes the arrow keys from a slider.

  function draw() {
    const silent = unanswered > PATIENCE
    line.textContent = silent ? SILENT : ""
    line.style.cssText = silent ? NOTICE : ""
  }

  function ask() {
    if (++unanswered <= 3 * PATIENCE || ticks % 10 == 0) model.send_msg(page)
    draw()
  }

  model.on("msg:custom", (answer) => {
    ready = answer.ready
    if (!ready) ask()
  })
  const watcher = new IntersectionObserver((entries) => { visible = entries.at(-1).isIntersecting })
  const wake = () => { active = Date.now() }
  const timer = setInterval(() => {
    ticks += 1
    const watched = visible && !document.hidden && Date.now() - active < IDLE_MS
    if (ready ? watched && (unanswered || ticks % 4 == 0) : watched || unanswered <= PATIENCE) ask()
  }, 1000)
  for (const name of events) addEventListener(name, wake, {passive: true, capture: true})
  model.on("after_render", () => { watcher.observe(line.getRootNode().host.getRootNode().host); ask() })
  model.on("remove", () => {
    clearInterval(timer)
    watcher.disconnect()
    for (const name of events) removeEventListener(name, wake, {capture: true})
  })
  draw()
  return line
}
